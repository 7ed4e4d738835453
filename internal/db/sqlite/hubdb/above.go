package hubdb

import (
	"encoding/json"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

// selectSchemaAndTerms reads the documents of a branch's node that the branch's plan is made from.
const selectSchemaAndTerms = "SELECT data FROM satchel_node WHERE name IN ('schema', 'terms') ORDER BY name"

var _ engine.AboveReader = (*transaction)(nil)

func (tx *transaction) Above() (*engine.Upstream, error) {
	if err := tx.usable(); err != nil {
		return nil, err
	}
	isNode, err := tx.exists("satchel_node")
	if err != nil || !isNode {
		return nil, err
	}
	above := &engine.Upstream{Schema: &schema.NodeSchema{}}
	var state struct {
		URLs []string `json:"URLs"`
		Via  string   `json:"Via"`
	}
	documents := map[string]any{
		"schema": above.Schema, "terms": &above.Terms, "secret": &above.Secret, "relabelled": &above.Relabelled,
		"state": &state,
	}
	for name, into := range documents {
		if err := tx.readNodeDocument(name, into); err != nil {
			return nil, fmt.Errorf("read the node's %s: %w", name, err)
		}
	}
	above.Addresses = state.URLs
	if state.Via != "" {
		above.Addresses = append(above.Addresses, state.Via)
	}
	return above, nil
}

func (tx *transaction) DropRelabelled() error {
	return tx.ExecQueued("DELETE FROM satchel_node WHERE name = 'relabelled'")
}

// readNodeDocument decodes one of the documents of a branch's node, if the node has it.
func (tx *transaction) readNodeDocument(name string, into any) error {
	texts, err := tx.texts("SELECT data FROM satchel_node WHERE name = ?", name)
	if err != nil || texts == nil {
		return err
	}
	return json.Unmarshal([]byte(texts[0]), into)
}
