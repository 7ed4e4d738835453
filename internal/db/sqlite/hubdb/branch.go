package hubdb

import (
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite/nodedb"
)

// A branch is a hub in a node's database. The node was there first, and its applications know its tables by name.
// So where the hub has a table of the same name, it gets another.

// branchNames gives those tables their names at a branch, in any of Satchel's own SQL.
var branchNames = strings.NewReplacer(
	"satchel_files", "satchel_branch_files",
	"satchel_rejects", "satchel_branch_rejects",
	"satchel_requests", "satchel_branch_requests",
	"satchel_blocks", "satchel_branch_blocks",
)

// ledgerSQL returns Satchel's own SQL, or the name of one of its tables, as this database needs it.
func (tx *transaction) ledgerSQL(sql string) string {
	if !tx.isBranch {
		return sql
	}
	return branchNames.Replace(sql)
}

// NodeHalf serves engine.BranchOf.
func (tx *transaction) NodeHalf() engine.Branch {
	if !tx.isBranch {
		return nil
	}
	return nodedb.NewHalf(tx.conn)
}

// firstRead fixes a transaction's snapshot, and finds out whether the database is a branch.
func (tx *transaction) firstRead() error {
	nodes, err := tx.conn.Int("SELECT count(*) FROM sqlite_master WHERE name = 'satchel_node'")
	tx.isBranch = nodes > 0
	return err
}

// noteSchemaVersion follows the taking of the write lock, for excuseSchemaChanges.
func (tx *transaction) noteSchemaVersion() (err error) {
	if tx.isBranch {
		tx.schemaVersion, err = tx.conn.Int("PRAGMA schema_version")
	}
	return err
}

// excuseSchemaChanges comes last before a commit. At a branch, the hub changes only its own objects, which must not
// make the node half search its tables for unlogged writes.
func (tx *transaction) excuseSchemaChanges() error {
	if !tx.isBranch {
		return nil
	}
	return nodedb.NewHalf(tx.conn).ExcuseSchemaChanges(tx.schemaVersion)
}
