package nodedb

import (
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// AddNewKey implements store.NewKeys.
func (d *DB) AddNewKey(tableName string, key store.NewKey) (added bool, err error) {
	const sql = `INSERT OR IGNORE INTO satchel_renumbered (name, old_id, new_id, tbl, tx, until, by_trigger)
		VALUES (?, ?, ?, ?, ?, ?, ?)`
	count, err := d.conn.Exec(sql, tableName, key.Old, key.New, key.Table, key.Tx, key.Until, key.ByTrigger)
	return count > 0, err
}

const selectNewKeys = "SELECT tbl, old_id, new_id, tx, until, by_trigger FROM satchel_renumbered"

// NewKeysAfter implements store.NewKeys.
func (d *DB) NewKeysAfter(cycle txfile.Cycle) ([]store.NewKey, error) {
	return d.queryNewKeys(selectNewKeys+" WHERE until > ?", cycle)
}

// LatestNewKeys implements store.NewKeys.
func (d *DB) LatestNewKeys(limit int) ([]store.NewKey, error) {
	const latest = selectNewKeys + " WHERE typeof(new_id) = 'integer' ORDER BY by_trigger, tx DESC LIMIT ?"
	return d.queryNewKeys("SELECT * FROM ("+latest+") ORDER BY tx DESC", limit)
}

func (d *DB) queryNewKeys(sql string, args ...any) (keys []store.NewKey, err error) {
	err = d.conn.Query(sql, func(row []any) error {
		keys = append(keys, store.NewKey{
			Table: txfile.TableID(row[0].(int64)), Old: row[1], New: row[2],
			Tx: txfile.TxNumber(row[3].(int64)), Until: txfile.Cycle(row[4].(int64)), ByTrigger: integer(row[5]) != 0,
		})
		return nil
	}, args...)
	return keys, err
}

// HasTriggerKeys implements store.NewKeys.
func (d *DB) HasTriggerKeys(through txfile.Cycle) (bool, error) {
	return d.exists("SELECT 1 FROM satchel_renumbered WHERE until <= ? AND by_trigger LIMIT 1", through)
}

// DropTriggerKeys implements store.NewKeys.
func (d *DB) DropTriggerKeys(through txfile.Cycle) error {
	return d.exec("DELETE FROM satchel_renumbered WHERE until <= ? AND by_trigger", through)
}
