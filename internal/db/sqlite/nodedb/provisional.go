package nodedb

import (
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// provisionalTable lists, for the application, the transactions that only a branch has accepted so far. cycle is
// the branch's cycle that brought the verdict.
const provisionalTable = `
CREATE TABLE satchel_provisional (tx INTEGER PRIMARY KEY, label TEXT, cycle INTEGER NOT NULL);
`

// AddProvisional implements store.Provisional.
func (d *DB) AddProvisional(after, through txfile.TxNumber, cycle txfile.Cycle) error {
	return d.exec(`INSERT OR REPLACE INTO satchel_provisional SELECT number, nullif(label, ''), ? FROM satchel_txs
		WHERE number > ? AND number <= ? AND state <> ?`, cycle, after, through, store.TxReport)
}

// RedateProvisional implements store.Provisional.
func (d *DB) RedateProvisional(cycle txfile.Cycle) error {
	return d.exec("UPDATE satchel_provisional SET cycle = ?", cycle)
}

// EndProvisionalBefore implements store.Provisional.
func (d *DB) EndProvisionalBefore(cycle txfile.Cycle) error {
	return d.exec("DELETE FROM satchel_provisional WHERE cycle < ?", cycle)
}

// EndProvisional implements store.Provisional.
func (d *DB) EndProvisional(tx txfile.TxNumber) error {
	return d.exec("DELETE FROM satchel_provisional WHERE tx = ?", tx)
}

// CountProvisional implements store.Provisional.
func (d *DB) CountProvisional() (count int, first txfile.TxNumber, err error) {
	row, err := d.conn.Row("SELECT count(*), min(tx) FROM satchel_provisional")
	if err != nil {
		return 0, 0, err
	}
	return int(integer(row[0])), txfile.TxNumber(integer(row[1])), nil
}
