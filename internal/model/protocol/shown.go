package protocol

import (
	"encoding/json"
	"fmt"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// MaxShownBytes bounds the values in the Changes of one Reject.
const MaxShownBytes = 1 << 20

// ShowChanges writes a node's own changes for its application, with the node's names for tables and columns.
// Past the budget of bytes, the list ends with {"more": N}.
func ShowChanges(s *schema.NodeSchema, changes func(each func(txfile.Change) error) error, budget int) (string, error) {
	items := []map[string]any{}
	more := 0
	err := changes(func(c txfile.Change) error {
		if budget >= 0 {
			budget -= 8 + value.Size(c.Key) + value.Size(c.Old) + value.Size(c.New)
		}
		if budget < 0 {
			more++
			return nil
		}
		items = append(items, changeJSON(s.Table(c.Table), s.InForms(c)))
		return nil
	})
	if err != nil {
		return "", err
	}
	if more > 0 {
		items = append(items, map[string]any{"more": more})
	}
	text, err := json.Marshal(items)
	return string(text), err
}

// changeJSON returns one change as a JSON object. t may be nil. A table or column that is gone is named #NUMBER.
func changeJSON(t *schema.Table, c txfile.Change) map[string]any {
	if c.Op == txfile.Request && len(c.Key) == 1 && len(c.New) == 2 {
		return map[string]any{
			"op":   "request",
			"id":   value.JSON(c.Key[0]),
			"name": value.JSON(c.New[0]),
			"args": value.JSON(c.New[1]),
		}
	}
	if t == nil || len(t.Key) != len(c.Key) {
		t = &schema.Table{Name: fmt.Sprint("#", c.Table)}
	}
	item := map[string]any{"op": c.Op.String(), "table": t.Name, "key": keyJSON(t, c.Key)}
	if c.Old != nil {
		item["old"] = valuesJSON(t, c.Columns, c.Old)
	}
	if c.New != nil {
		item["new"] = valuesJSON(t, c.Columns, c.New)
	}
	return item
}

func keyJSON(t *schema.Table, key []any) map[string]any {
	named := map[string]any{}
	for i, v := range key {
		if i < len(t.Key) {
			named[t.Columns[t.Key[i]].Name] = value.JSON(v)
		} else {
			named[fmt.Sprint("#", i)] = value.JSON(v)
		}
	}
	return named
}

func valuesJSON(t *schema.Table, columns []txfile.ColumnID, values []any) map[string]any {
	named := map[string]any{}
	for i, id := range columns {
		name := fmt.Sprint("#", id)
		if column := t.ColumnByID(id); column >= 0 {
			name = t.Columns[column].Name
		}
		named[name] = value.JSON(values[i])
	}
	return named
}
