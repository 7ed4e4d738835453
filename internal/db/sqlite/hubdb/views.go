package hubdb

func (tx *transaction) ViewSQL(name string) (sql string, err error) {
	const query = "SELECT sql FROM sqlite_master WHERE type = 'view' AND name = ? COLLATE NOCASE"
	err = tx.Query(query, func(row []any) error {
		sql = row[0].(string)
		return nil
	}, name)
	return sql, err
}
