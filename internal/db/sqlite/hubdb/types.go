package hubdb

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// strictTypes has the Native type of a column that holds one storage class only.
var strictTypes = map[value.Affinity]string{
	value.Integer: "strict integer", value.Real: "strict real", value.Text: "strict text", value.None: "strict blob",
}

// markStrict gives a Native type to the rowid and to the typed columns of a
// STRICT table, since Canonical sees a column without its table.
func markStrict(t *schema.Table) {
	for i := range t.Columns {
		c := &t.Columns[i]
		isStrict := t.Strict && !strings.EqualFold(c.Type, "ANY")
		isRowID := t.RowID && t.Key[0] == i
		if isStrict || isRowID {
			c.Native = strictTypes[c.Affinity]
		}
	}
}

func (db *database) Canonical(c *schema.Column, v any) (any, error) {
	if f, ok := v.(float64); ok && math.IsNaN(f) {
		return nil, cannotHold(c, v) // SQLite would store NULL
	}
	if v != nil && c.Form.Family != "" { // the column is a branch's, under a PostgreSQL hub
		v = c.InForm(v)
	}
	stored := c.Affinity.Convert(v)
	var class value.Affinity
	switch stored.(type) {
	case nil:
		return nil, nil
	case int64:
		class = value.Integer
	case float64:
		class = value.Real
	case string:
		class = value.Text
	}
	if c.Native != "" && class != c.Affinity {
		return nil, cannotHold(c, v)
	}
	return stored, nil
}

func cannotHold(c *schema.Column, v any) error {
	typeName := cmp.Or(c.Native, c.Type, "of no type")
	detail := fmt.Sprintf("column %s is %s, and cannot hold %s", c.Name, typeName, value.Show(v))
	return &engine.Refusal{Cause: engine.BadValue, Detail: detail}
}

func (db *database) Compare(c *schema.Column, a, b any) (int, error) {
	if c.Decimal {
		a, b = value.Numeric.Convert(a), value.Numeric.Convert(b)
	}
	return c.Kind().Compare(a, b), nil
}
