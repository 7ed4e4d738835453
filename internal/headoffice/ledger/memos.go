package ledger

// Memo returns the text kept under a name, or "".
func (l Ledger) Memo(name string) (string, error) {
	found, err := l.texts("SELECT data FROM satchel_meta WHERE name = ?", "memo "+name)
	if len(found) == 0 {
		return "", err
	}
	return found[0], err
}

// SwapMemo replaces a memo, unless it is no longer old.
func (l Ledger) SwapMemo(name, old, text string) (swapped bool, err error) {
	changed, err := l.Tx.Exec(`INSERT INTO satchel_meta (name, data) VALUES (?, ?)
		ON CONFLICT (name) DO UPDATE SET data = excluded.data WHERE satchel_meta.data = ?`, "memo "+name, text, old)
	return changed > 0, err
}

// OpenRejects returns their ids, oldest first.
func (l Ledger) OpenRejects() (ids []int64, err error) {
	err = l.Tx.Query("SELECT id FROM satchel_rejects WHERE state = 'open' ORDER BY id", func(row []any) error {
		ids = append(ids, row[0].(int64))
		return nil
	})
	return ids, err
}
