package main

import (
	"errors"
	"fmt"

	hubengine "github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres"
	"github.com/satchel/satchel/internal/db/sqlite/hubdb"
	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// inLedger runs work in a transaction on the hub's own tables.
func (f *fleet) inLedger(work func(ledger.Ledger) error) {
	if f.err != nil {
		return
	}
	db, err := f.openHubEngine()
	if err != nil {
		f.fail(err)
		return
	}
	defer db.Close()
	tx, err := db.Begin(f.bench.ctx, hubengine.ReadWrite)
	if err != nil {
		f.fail(err)
		return
	}
	defer tx.Rollback()
	f.fail(work(ledger.Ledger{Tx: tx}))
	if f.err == nil {
		f.fail(tx.Commit())
	}
}

func (f *fleet) openHubEngine() (hubengine.DB, error) {
	if f.engine == onPostgres {
		return postgres.Open(f.bench.ctx, f.address)
	}
	return hubdb.Open(f.address, nil)
}

// cloneNode registers nodes that are like a new one, but for their names and keys. They have no databases.
func (f *fleet) cloneNode(name string, count int) (clones []*ledger.Incarnation) {
	f.inLedger(func(l ledger.Ledger) error {
		model, err := l.Nodes().ByName(name)
		if err != nil {
			return err
		}
		incarnations, err := l.Incarnations().OfNodes(model.ID)
		if err != nil {
			return err
		}
		last, err := l.Counters().Add(ledger.NodeCounter, int64(count))
		if err != nil {
			return err
		}
		for n := range count {
			node, incarnation := *model, *incarnations[0]
			node.ID = hubengine.NodeID(last - int64(n))
			node.Name = fmt.Sprint("n", n)
			node.KeyID = node.KeyForNewHolder()
			incarnation.Node, incarnation.Name, incarnation.ID = node.ID, node.Name, node.FirstIncarnation().ID
			if err := errors.Join(l.Nodes().Save(&node), l.Incarnations().Save(&incarnation)); err != nil {
				return err
			}
			clones = append(clones, &incarnation)
		}
		_, err = l.Counters().Add(ledger.RegistryCounter, 1)
		return err
	})
	f.analyze()
	return clones
}
