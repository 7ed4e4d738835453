package node

// migrations has, for each format after the first, the steps that lead to it
// from the format before. They must leave the tables that install would make.
var migrations = map[int][]migrationStep{
	2: {
		func(n *Node) error { return n.db.UpgradeToFormat2(n.schema) },
		rebuild("satchel_blocks", blocksTable),
		rebuild("satchel_renumbered", renumberedTable),
		rebuild("satchel_calls", callsTable),
		(*Node).countAcksInCycles,
	},
}

// rebuild returns the step that gives a table another definition, and keeps its rows.
func rebuild(table, ddl string) migrationStep {
	return func(n *Node) error {
		return n.conn.Rebuild(table, func() error { return n.conn.Script(ddl) })
	}
}
