package hubdb

import (
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// violations counts dangling references by the values that dangle, which,
// unlike names and rowids, come through a rename or a rebuild.
type violations map[value.Key]int

func findViolations(c *sqlite.Conn) (violations, error) {
	found := violations{}
	return found, eachViolation(c, func(id value.Key, _ func() string) error {
		found[id]++
		return nil
	})
}

// refuseNew returns a Refusal if the database has a violation beyond these.
func (v violations) refuseNew(c *sqlite.Conn) error {
	return eachViolation(c, func(id value.Key, describe func() string) error {
		v[id]--
		if v[id] < 0 {
			return &engine.Refusal{Cause: engine.ForeignKey, Detail: describe()}
		}
		return nil
	})
}

func eachViolation(c *sqlite.Conn, each func(id value.Key, describe func() string) error) error {
	db, err := c.Definitions()
	if err != nil {
		return err
	}
	for _, t := range db.Tables {
		var stopped error
		err := c.Query("SELECT rowid, parent, fkid FROM pragma_foreign_key_check(?, 'main')", func(row []any) error {
			values, err := dangling(c, t, row[0], row[2])
			if err != nil {
				return err
			}
			parts := make([]value.Key, len(values))
			for i, v := range values {
				parts[i] = value.Kind{Affinity: value.Numeric}.Key(v)
			}
			stopped = each(value.Join(parts), func() string {
				return fmt.Sprintf("FOREIGN KEY constraint failed: a row of %s refers to %s %s, which is not there",
					t.Name, row[1], value.ShowKey(values))
			})
			return stopped
		}, t.Name)
		if err != nil && stopped == nil && strings.HasPrefix(err.Error(), "foreign key mismatch") {
			err = each(value.Key{}, err.Error)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dangling returns the values of a foreign key in one row, or none where SQLite
// does not say which row it is.
func dangling(c *sqlite.Conn, t *schema.Table, rowid, foreignKey any) ([]any, error) {
	name := sqlite.RowIDName(t)
	if name == "" {
		return nil, nil
	}
	const query = `SELECT "from" FROM pragma_foreign_key_list(?, 'main') WHERE id = ? ORDER BY seq`
	columns, err := c.Rows(query, t.Name, foreignKey)
	if err != nil {
		return nil, err
	}
	names := mapped(columns, func(row []any) string { return fmt.Sprint(row[0]) })
	return c.Row("SELECT "+quoteAll(names)+" FROM "+sqlite.InMain(t.Name)+" WHERE "+name+" = ?", rowid)
}
