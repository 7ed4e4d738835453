package nodedb

import (
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// Tx implements store.Txs.
func (d *DB) Tx(number txfile.TxNumber) (tx store.Tx, kept bool, err error) {
	found, err := d.Txs(number - 1)
	if err != nil || len(found) == 0 {
		return store.Tx{}, false, err
	}
	return found[0], found[0].Number == number, nil
}
