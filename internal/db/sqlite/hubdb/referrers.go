package hubdb

import "github.com/satchel/satchel/internal/db/engine"

func (tx *transaction) Referrers(table string) (found []engine.Referrer, err error) {
	const sql = `SELECT t.name, k.seq, k."from",
			coalesce(k."to", (SELECT name FROM pragma_table_info(k."table") WHERE pk = k.seq + 1))
		FROM sqlite_master t, pragma_foreign_key_list(t.name) k
		WHERE t.type = 'table' AND k."table" = ? COLLATE NOCASE ORDER BY t.name, k.id, k.seq`
	err = tx.Query(sql, func(row []any) error {
		if row[1] == int64(0) {
			found = append(found, engine.Referrer{Table: row[0].(string)})
		}
		r := &found[len(found)-1]
		r.Columns = append(r.Columns, row[2].(string))
		if to, named := row[3].(string); named {
			r.To = append(r.To, to)
		}
		return nil
	}, table)
	return found, err
}
