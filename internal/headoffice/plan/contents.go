package plan

import (
	"hash/maphash"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

// Contents is a digest of the rows of one of the hub's tables, valid only within one process. By comparing the
// Contents from before and after, setup tells what a migration tool did while capture was lifted, even if the
// tool rebuilt the table.
type Contents struct {
	table *schema.Table
	// key names the columns that identify a row.
	key []string
	// columns has an item for each column of table.
	columns []columnContents
}

// columnContents is the digest of one column's values.
type columnContents struct {
	// digest is a sum over all rows, of each one's key and value.
	digest uint64
	// first is the hash of the first value other than NULL.
	first uint64
	// varied is set if the column has two different values other than NULL.
	varied bool
	// hasText is set if some value is text, and not empty.
	hasText bool
}

// Name returns the FullName of the table.
func (c *Contents) Name() string { return c.table.FullName() }

var contentsSeed = maphash.MakeSeed()

// ReadContents returns the Contents of each table of the plan that the hub still has.
func ReadContents(tx engine.Tx, p *Plan) (all []*Contents, err error) {
	db, err := tx.Describe()
	if err != nil {
		return nil, err
	}
	for _, t := range p.Tables {
		c, err := readContents(tx, db.Table(t.FullName()), t.Names(t.Key))
		if err != nil {
			return nil, err
		}
		if c != nil {
			all = append(all, c)
		}
	}
	return all, nil
}

// readContents reads one table. It returns nil if t is nil or unusable, or lacks the key's columns.
func readContents(tx engine.Tx, t *schema.Table, key []string) (*Contents, error) {
	if t == nil || t.Unusable != "" || !hasColumns(t, key) {
		return nil, nil
	}
	c := &Contents{table: t, key: key, columns: make([]columnContents, len(t.Columns))}
	selection := engine.Selection{Table: t, Columns: collect(key, t.Column)}
	for i, column := range t.Columns {
		if column.Unusable == "" {
			selection.Columns = append(selection.Columns, i)
		}
	}
	err := tx.Select(selection, func(row []any) error {
		var keyHash uint64
		for _, part := range row[:len(key)] {
			keyHash = hashOf(keyHash, part)
		}
		for i, v := range row[len(key):] {
			c.columns[selection.Columns[len(key)+i]].add(keyHash, v)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// add takes in one row's value. key is the hash of the row's key.
func (c *columnContents) add(key uint64, v any) {
	hash := hashOf(0, v)
	c.digest += maphash.Comparable(contentsSeed, [2]uint64{key, hash})
	if v == nil {
		return
	}
	if c.first == 0 {
		c.first = hash
	}
	text, _ := v.(string)
	c.varied = c.varied || hash != c.first
	c.hasText = c.hasText || text != ""
}

// hashOf adds a value to the hash before it. Values that differ in class or content hash differently.
func hashOf(before uint64, v any) uint64 {
	var class, hash uint64
	switch v := v.(type) {
	case int64:
		class, hash = 1, uint64(v)
	case float64:
		class, hash = 2, math.Float64bits(v)
	case string:
		class, hash = 3, maphash.String(contentsSeed, v)
	case []byte:
		class, hash = 4, maphash.Bytes(contentsSeed, v)
	}
	return maphash.Comparable(contentsSeed, [3]uint64{before, class, hash})
}

// CompareContents reads the tables of before again. It returns the columns whose values are now under a new
// name, and the tables in which no row has come, gone, or changed in a column that the table still has. It
// takes the stated renames of columns as given.
func CompareContents(
	tx engine.Tx, before []*Contents, stated []engine.Rename,
) (renames []engine.Rename, unchanged []string, err error) {
	if len(before) == 0 {
		return nil, nil, nil
	}
	db, err := tx.Describe()
	if err != nil {
		return nil, nil, err
	}
	for _, was := range before {
		now, err := readContents(tx, db.Table(was.Name()), was.key)
		if err != nil {
			return nil, nil, err
		}
		if now == nil {
			continue
		}
		found := was.findRenames(now)
		renames = append(renames, found...)
		if was.isUnchangedIn(now, slices.Concat(stated, found)) {
			unchanged = append(unchanged, was.Name())
		}
	}
	return renames, unchanged, nil
}

// findRenames finds each column that is gone, and whose values exactly one new column has. Values that a
// default may have put there prove nothing.
func (c *Contents) findRenames(now *Contents) (renames []engine.Rename) {
	for i, old := range c.table.Columns {
		if now.table.Column(old.Name) >= 0 {
			continue
		}
		var matches []string
		for j, column := range now.table.Columns {
			distinctive := c.columns[i].varied || c.columns[i].hasText && column.Default == old.Default
			if distinctive && c.table.Column(column.Name) < 0 && now.columns[j].digest == c.columns[i].digest {
				matches = append(matches, column.Name)
			}
		}
		if len(matches) != 1 {
			continue
		}
		taken := slices.ContainsFunc(renames, func(r engine.Rename) bool { return r.To == matches[0] })
		if !taken {
			renames = append(renames, engine.Rename{Table: c.Name(), Column: old.Name, To: matches[0]})
		}
	}
	return renames
}

// isUnchangedIn reports whether each column that the table still has, after the renames, has the same values.
func (c *Contents) isUnchangedIn(now *Contents, renames []engine.Rename) bool {
	for i, old := range c.table.Columns {
		name := old.Name
		for _, rename := range renames {
			if sameName(rename.Table, c.Name()) && sameName(rename.Column, name) {
				name = rename.To
			}
		}
		if at := now.table.Column(name); at >= 0 && now.columns[at].digest != c.columns[i].digest {
			return false
		}
	}
	return true
}
