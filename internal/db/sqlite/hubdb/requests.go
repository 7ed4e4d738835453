package hubdb

// requestsTable is satchel_requests with the default of its column call.
const requestsTable = `
CREATE TABLE satchel_requests (id BIGSERIAL PRIMARY KEY, node TEXT NOT NULL, name TEXT NOT NULL, args TEXT,
  state TEXT NOT NULL DEFAULT 'pending', result TEXT, call BIGINT DEFAULT (-1 - abs(random() / 2)));
`

// AddCallDefault implements engine.Ledger. SQLite cannot alter a default, so the table is rebuilt, and its
// indexes and triggers are made again.
func (tx *transaction) AddCallDefault() error {
	const query = `SELECT sql FROM sqlite_master
		WHERE tbl_name = 'satchel_requests' COLLATE NOCASE AND type IN ('index', 'trigger') ORDER BY rowid`
	var attached []string
	err := tx.Query(query, func(row []any) error {
		attached = append(attached, row[0].(string))
		return nil
	})
	if err != nil {
		return err
	}
	if err := tx.Rebuild("satchel_requests", requestsTable); err != nil {
		return err
	}
	for _, sql := range attached {
		if err := tx.ExecQueued(sql); err != nil {
			return err
		}
	}
	return nil
}

// addRequestAutoincrement gives the table AUTOINCREMENT. It has none at first, because SQLite's own table for that
// outlasts Uninstall. The word changes nothing in how rows are stored, and a rebuild would set off the
// application's foreign keys. The scratch table makes sqlite_sequence, and has all connections read the schema anew.
const addRequestAutoincrement = `
CREATE TABLE satchel_scratch (id INTEGER PRIMARY KEY AUTOINCREMENT);
DROP TABLE satchel_scratch;
PRAGMA writable_schema = ON;
UPDATE sqlite_master SET sql = replace(sql, 'PRIMARY KEY,', 'PRIMARY KEY AUTOINCREMENT,')
  WHERE name = 'satchel_requests';
PRAGMA writable_schema = RESET;
`

// SkipRequestIDs implements engine.Ledger.
func (tx *transaction) SkipRequestIDs(skipTo func(last int64) int64) error {
	if err := tx.Define(addRequestAutoincrement); err != nil {
		return err
	}
	const query = `SELECT max(id) FROM (SELECT id FROM satchel_requests
		UNION ALL SELECT seq FROM sqlite_sequence WHERE name = 'satchel_requests')`
	var last int64
	err := tx.Query(query, func(row []any) error {
		last, _ = row[0].(int64)
		return nil
	})
	if err != nil {
		return err
	}
	if err := tx.ExecQueued("DELETE FROM sqlite_sequence WHERE name = 'satchel_requests'"); err != nil {
		return err
	}
	return tx.ExecQueued("INSERT INTO sqlite_sequence VALUES ('satchel_requests', ?)", skipTo(last))
}
