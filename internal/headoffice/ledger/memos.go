package ledger

import (
	"encoding/json"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// MemoStore holds short texts by name.
type MemoStore struct{ db engine.Ledger }

// Get returns the text kept under a name, or "".
func (s MemoStore) Get(name string) (string, error) {
	found, err := queryTexts(s.db, "SELECT data FROM satchel_meta WHERE name = ?", "memo "+name)
	if err != nil {
		return "", err
	}
	if len(found) == 0 {
		return "", nil
	}
	return found[0], nil
}

// Set stores a memo.
func (s MemoStore) Set(name, text string) error {
	return s.db.ExecQueued(`INSERT INTO satchel_meta (name, data) VALUES (?, ?)
		ON CONFLICT (name) DO UPDATE SET data = excluded.data`, "memo "+name, text)
}

// Swap replaces a memo if its text is still old, and reports whether it did.
func (s MemoStore) Swap(name, old, text string) (swapped bool, err error) {
	changed, err := s.db.Exec(`INSERT INTO satchel_meta (name, data) VALUES (?, ?)
		ON CONFLICT (name) DO UPDATE SET data = excluded.data WHERE satchel_meta.data = ?`, "memo "+name, text, old)
	return changed > 0, err
}

// BackupMemo names the memo that has the last Backup, as JSON.
const BackupMemo = "backup"

// Backup is the record of a backup, which has all that the cycles up to Cycle acknowledged.
type Backup struct {
	Cycle txfile.Cycle `json:"Cycle"`
	At    time.Time    `json:"At"`
}

// LastBackup returns the last backup on record, or nil.
func (s MemoStore) LastBackup() (*Backup, error) {
	memo, err := s.Get(BackupMemo)
	if err != nil {
		return nil, err
	}
	if memo == "" {
		return nil, nil
	}
	backup := &Backup{}
	err = json.Unmarshal([]byte(memo), backup)
	return backup, err
}
