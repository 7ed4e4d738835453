package postgres

// AddCallDefault implements engine.Ledger.
func (tx *transaction) AddCallDefault() error {
	return tx.ExecQueued("ALTER TABLE satchel_requests ALTER call SET DEFAULT -1 - (random() * 9e18)::bigint")
}

// SkipRequestIDs implements engine.Ledger.
func (tx *transaction) SkipRequestIDs(skipTo func(last int64) int64) error {
	const sequence = "pg_get_serial_sequence('satchel_requests', 'id')"
	var last int64
	err := tx.Query("SELECT nextval("+sequence+")", func(row []any) error {
		last, _ = row[0].(int64)
		return nil
	})
	if err != nil {
		return err
	}
	return tx.Query("SELECT setval("+sequence+", ?)", func([]any) error { return nil }, skipTo(last))
}
