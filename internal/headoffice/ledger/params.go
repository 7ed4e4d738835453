package ledger

import (
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
)

// ParamStore holds the nodes' parameters.
type ParamStore struct{ db engine.Ledger }

// All returns the values of all parameters, by node and name.
func (s ParamStore) All() (map[string]map[string][]string, error) {
	params := map[string]map[string][]string{}
	err := s.db.Query("SELECT node, name, value FROM satchel_params ORDER BY 1, 2, 3", func(row []any) error {
		node := row[0].(string)
		name := row[1].(string)
		if params[node] == nil {
			params[node] = map[string][]string{}
		}
		params[node][name] = append(params[node][name], fmt.Sprint(row[2]))
		return nil
	})
	return params, err
}

// Set replaces the values of the named parameters. A parameter with no values is removed.
func (s ParamStore) Set(node string, params map[string][]string) error {
	for name, values := range params {
		if err := s.db.ExecQueued("DELETE FROM satchel_params WHERE node = ? AND name = ?", node, name); err != nil {
			return err
		}
		for _, v := range values {
			const sql = "INSERT INTO satchel_params (node, name, value) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
			err := s.db.ExecQueued(sql, node, name, v)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Priorities returns the `priority` parameter of each node that has one, by id.
func (s ParamStore) Priorities() (map[engine.NodeID]string, error) {
	priorities := map[engine.NodeID]string{}
	err := s.db.Query(`SELECT n.id, p.value FROM satchel_params p JOIN satchel_nodes n ON n.name = p.node
		WHERE p.name = 'priority'`, func(row []any) error {
		priorities[engine.NodeID(row[0].(int64))] = row[1].(string)
		return nil
	})
	return priorities, err
}
