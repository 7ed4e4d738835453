package ledger

import (
	"encoding/json"
	"time"
)

// BackupMemo names the memo that has the last Backup, as JSON.
const BackupMemo = "backup"

// Backup is the record of one. It has all that the cycles up to Cycle acknowledged.
type Backup struct {
	Cycle uint64    `json:"Cycle"`
	At    time.Time `json:"At"`
}

// LastBackup returns the last on record, or nil.
func (l Ledger) LastBackup() (*Backup, error) {
	memo, err := l.Memo(BackupMemo)
	if err != nil || memo == "" {
		return nil, err
	}
	backup := &Backup{}
	return backup, json.Unmarshal([]byte(memo), backup)
}
