package node

// migrations has, for each format after the first, the steps that lead to it
// from the format before. They must leave the tables that install would make.
var migrations = map[int][]migrationStep{
	2: {func(n *Node) error { return n.db.UpgradeToFormat2(n.schema) }},
}
