package postgres

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// searchTerm gives, as SQL, what a log is indexed and searched by, from the text
// of each column of the key. Equal keys have equal terms. It works on any text,
// and is short enough for an index, so it cannot fail an application's write.
func searchTerm(t *schema.Table, types []*pgvalue.Type, texts []string) string {
	if len(texts) == 1 && !t.KeyUndeclared && (types[0].Kind == pgvalue.Integer || types[0].Kind == pgvalue.UUID) {
		return texts[0] // which is cheaper, and fits where the table's own index does
	}
	term := "0"
	for place, text := range texts {
		switch kind := types[place].Kind; {
		case kind == pgvalue.Numeric: // 1.5 is 1.50
			text = "rtrim(" + text + ", '0.')"
		case kind == pgvalue.Real || kind == pgvalue.Double: // -0 is 0
			text = "ltrim(" + text + ", '-')"
		case t.Columns[t.Key[place]].Collation != "":
			text = "lower(" + text + ")"
		}
		term = "hashtextextended(coalesce(" + text + ", ''), " + term + ")"
	}
	return term
}

// loggedTerm gives the searchTerm of an entry.
func loggedTerm(t *schema.Table, types []*pgvalue.Type) string {
	return searchTerm(t, types, mapped(t.Key, func(i int) string { return logColumn(&t.Columns[i]) }))
}

// keysFilter returns a test of a log that passes at least the entries of c.Keys, and
// a statement that has the test's parameters and no SQL yet.
func (tx *transaction) keysFilter(c engine.Captured) (stmt boundStatement, test string, err error) {
	t := c.Table
	if len(c.Keys) == 0 {
		return stmt, "true", nil
	}
	types, err := tx.typesOf(t, t.Key)
	if err != nil {
		return stmt, "", err
	}
	keys := newRowSet(len(c.Keys))
	keys.stmt.byIndex = true
	var texts []string
	for place, typ := range types {
		given, err := keys.addColumn(typ, func(row int) any { return c.Keys[row][place] })
		if err != nil {
			return stmt, "", err
		}
		if !slices.Contains(exactKinds, typ.Kind) {
			given = tx.db.ownName(textFunction) + "(" + given + ")"
		}
		texts = append(texts, "("+given+`::text COLLATE "C")`)
	}
	test = fmt.Sprintf("%s = ANY (ARRAY(SELECT %s FROM %s))",
		loggedTerm(t, types), searchTerm(t, types, texts), keys.relation())
	return keys.stmt, test, nil
}

// cursorFilter returns a test of the log l for what a cursor has not seen, and moves the cursor.
// It adds the test's parameters to stmt. A cursor holds the oldest transaction which was running
// at the last reading, since entries are not numbered in the order of commits.
func (tx *transaction) cursorFilter(cursor *engine.Cursor, stmt *boundStatement) (string, error) {
	if cursor == nil {
		return "true", nil
	}
	row, err := tx.session.row("SELECT txid_snapshot_xmin(txid_current_snapshot())")
	if err != nil {
		return "", err
	}
	oldest := *cursor
	*cursor = engine.Cursor(asInt(row[0]))
	if oldest == 0 {
		return "true", nil
	}
	writer := stmt.addBinary(int64(tx.writer.Node))
	xid := stmt.addBinary(int64(uint32(oldest)))
	const test = "CASE l.op WHEN %d THEN l.writer = %s ELSE age(l.xmin) <= age(%s::text::xid) END"
	return fmt.Sprintf(test, txfile.Insert, writer, xid), nil
}
