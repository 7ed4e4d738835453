package ledger

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/line/mailbox"
)

// This file has the look-ups in the registry that read only the nodes which they find.

// registryIndexes adds two columns that follow from a node's data. folded is the name as mailbox.FoldName gives it,
// and restricted is Node.isRestricted.
const registryIndexes = `
ALTER TABLE satchel_nodes ADD COLUMN folded TEXT NOT NULL DEFAULT '';
CREATE INDEX satchel_nodes_folded ON satchel_nodes (folded);
ALTER TABLE satchel_nodes ADD COLUMN restricted BIGINT NOT NULL DEFAULT 0;
CREATE INDEX satchel_nodes_restricted ON satchel_nodes (name) WHERE restricted = 1;
`

func addRegistryIndexes(l Ledger, _ *State) error {
	if err := l.Tx.Define(registryIndexes); err != nil {
		return err
	}
	nodes, err := l.Nodes().All()
	if err != nil {
		return err
	}
	for _, n := range nodes {
		const sql = "UPDATE satchel_nodes SET folded = ?, restricted = ? WHERE id = ?"
		if err := l.Tx.ExecQueued(sql, mailbox.FoldName(n.Name), boolToInt(n.isRestricted()), n.ID); err != nil {
			return err
		}
	}
	return nil
}

// isRestricted reports whether the node is paused or revoked, or has ended or unknown keys.
func (n *Node) isRestricted() bool {
	return n.State != Active || len(n.EndedKeys) > 0 || len(n.Applicants) > 0
}

// Restricted returns the nodes that are paused or revoked, or that have ended or unknown keys, in order of name.
func (s NodeStore) Restricted() ([]*Node, error) {
	return queryAll[Node](s.db, "SELECT data FROM satchel_nodes WHERE restricted = 1 ORDER BY name")
}

// PausedNames returns the names of the paused nodes.
func (s NodeStore) PausedNames() ([]string, error) {
	return queryTexts(s.db, "SELECT name FROM satchel_nodes WHERE restricted = 1 AND state = ? ORDER BY name", Paused)
}

// ByFoldedName returns the node of that name, or else one that would share its folder on some disks, or nil.
func (s NodeStore) ByFoldedName(name string) (*Node, error) {
	const sql = "SELECT data FROM satchel_nodes WHERE folded = ? ORDER BY name <> ?"
	return queryFirst[Node](s.db, sql, mailbox.FoldName(name), name)
}

// IDsOf is IDsByName for some names.
func (s NodeStore) IDsOf(names []string) (map[string]engine.NodeID, error) {
	ids := map[string]engine.NodeID{}
	const sql = "SELECT name, id FROM satchel_nodes WHERE state <> 'revoked' AND name IN (%s)"
	err := inChunks(names, sql, func(sql string, args []any) error {
		return s.db.Query(sql, func(row []any) error {
			ids[row[0].(string)] = engine.NodeID(row[1].(int64))
			return nil
		}, args...)
	})
	return ids, err
}
