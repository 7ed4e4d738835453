package ledger

// These steps of the migration to format 2 leave nothing that some version of SQLite finds corrupt.

// blocksTable has its key first, or the integrity_check of SQLite 3.40 would report NULLs in it.
const blocksTable = `
CREATE TABLE satchel_blocks (tbl BIGINT NOT NULL, stop BIGINT NOT NULL, name TEXT NOT NULL, next BIGINT NOT NULL,
  PRIMARY KEY (tbl, stop)) WITHOUT ROWID;
`

// rebuilder is a transaction of an engine that stores a table by the order of its columns.
type rebuilder interface {
	// Rebuild gives one of Satchel's tables another definition, with the same columns and rows.
	Rebuild(table, ddl string) error
}

func reorderBlocks(l Ledger, _ *State) error {
	if tx, ok := l.Tx.(rebuilder); ok {
		return tx.Rebuild("satchel_blocks", blocksTable)
	}
	return nil
}

func mendNodes(l Ledger, _ *State) error {
	p, err := l.Plan()
	if err != nil || p == nil {
		return err
	}
	if !p.MendNodes() {
		return nil
	}
	return l.SavePlan(p)
}
