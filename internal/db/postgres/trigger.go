package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// The text that this file makes is installed in the user's database, and Install compares its
// digest. So any change to that text has capture installed again at every hub.

// definer is how every function of Satchel's runs.
const definer = "LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp"

// exactText lets a logged value be read back whatever the application's settings.
// With singleText too, a value has only one text.
const (
	exactText  = " SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3"
	singleText = " SET TimeZone = 'UTC' SET bytea_output = hex"
)

// plainKinds have one text under all settings, and exactKinds under exactText.
var (
	plainKinds = []pgvalue.Kind{
		pgvalue.Integer, pgvalue.Boolean, pgvalue.Numeric, pgvalue.Text, pgvalue.Padded, pgvalue.Caseless,
		pgvalue.UUID, pgvalue.Enum, pgvalue.JSON, pgvalue.JSONB,
	}
	exactKinds = append([]pgvalue.Kind{pgvalue.Real, pgvalue.Double, pgvalue.Date, pgvalue.Time, pgvalue.Timestamp},
		plainKinds...)
)

func logName(id txfile.TableID) string     { return numbered("satchel_log_", id) }
func captureName(id txfile.TableID) string { return numbered("satchel_capture_", id) }
func logColumn(c *schema.Column) string    { return numbered("c", c.ID) }

// captureParts is the SQL that captureSource puts together for one table. It
// calls the row before a change old, and the row after it new.
type captureParts struct {
	Log, LogSequence string
	// Insert, Update and Delete are the codes of the operations.
	Insert, Update, Delete int
	// Lapse is the statements that note a lapse, and return.
	Lapse       string
	Partitioned bool

	// Logged lists the log's columns for the table's, and Key the first KeyLength of those.
	Logged, Key string
	KeyLength   int
	// OldValues and NewKey list their values in the rows. EitherValues takes old's, or else new's.
	OldValues, NewKey, EitherValues string
	// OldElements and NewElements list those values in the arrays satchel_old and satchel_new.
	OldElements, NewElements string
	// SameKey tests whether old and new have one key.
	SameKey string

	// Mask and Listed say what an update changed. Listed is NULL unless the table is Wide.
	Mask, Listed string
	Wide         bool
	// Hashes is the hashesSQL of old.
	Hashes string
	// The statements that log a TRUNCATE each end in FROM ONLY.
	TruncateHashed, TruncateUnhashed string

	// Sequence names the sequence that fills a column of the key, if any, and SequenceID gives its OID.
	Sequence, SequenceID string
	// Chosen tests whether this statement drew the new key from the sequence.
	Chosen string
	// Reached is the sequence's position, if that is at the new key or beyond it.
	Reached string

	// These name the settings in which one call of the function passes facts to another.
	DrawnSetting, DrawingSetting, UpdatingSetting, LeftSetting string
}

// LoggedOnly returns the parts that serve once a column which is not logged has gone.
func (p captureParts) LoggedOnly() captureParts {
	p.Mask = numbered("", engine.Every)
	p.Listed = "NULL::int[]"
	p.Hashes = "NULL::bigint[]"
	return p
}

// triggerFunction returns the statement that defines the function which a table's triggers run.
func (tx *transaction) triggerFunction(tracked trackedTable, state *tableState) (string, error) {
	if tracked.captured != nil {
		return tx.captureFunction(*tracked.captured, tracked.capturesPerRow(state), state)
	}
	body := "BEGIN INSERT INTO " + tx.db.ownName(touchedTable) +
		" VALUES (" + literal(tracked.table.FullName()) + "); RETURN NULL; END"
	return "CREATE OR REPLACE FUNCTION " + tx.db.ownName(tracked.function) + "() RETURNS trigger " + definer +
		" AS " + literal(body), nil
}

// captureFunction is triggerFunction for a captured table. A column with no name has
// been dropped, and is logged as NULL.
func (tx *transaction) captureFunction(c engine.Captured, perRow bool, state *tableState) (string, error) {
	t := c.Table
	types, err := tx.columnTypes(t)
	if err != nil {
		return "", err
	}
	noteLapse := "INSERT INTO " + tx.db.ownName(lapsesTable) + " VALUES (" + literal(captureName(t.ID)) + ");"
	parts := captureParts{
		Log:             tx.db.ownName(logName(t.ID)),
		LogSequence:     literal(tx.db.ownName(logSequence)),
		Insert:          int(txfile.Insert),
		Update:          int(txfile.Update),
		Delete:          int(txfile.Delete),
		Lapse:           noteLapse + " RETURN NULL;",
		Hashes:          tx.db.hashesSQL("old", t, types),
		Partitioned:     state.isPartitioned(),
		DrawnSetting:    literal(numbered("satchel.drawn_", t.ID) + "_"),
		DrawingSetting:  literal(numbered("satchel.drawing_", t.ID)),
		UpdatingSetting: literal(numbered("satchel.updating_", t.ID)),
		LeftSetting:     literal(numbered("satchel.left_", t.ID) + "_"),
	}
	parts.setValues(c, state)
	parts.setComparisons(t, types, state)
	parts.setSequence(t, types, state)
	parts.TruncateHashed = parts.truncate(perRow)
	parts.TruncateUnhashed = parts.LoggedOnly().truncate(perRow)

	source := "by statement"
	if perRow {
		source = "by row"
	}
	var body strings.Builder
	if err := captureSource.ExecuteTemplate(&body, source, parts); err != nil {
		return "", err
	}
	return fmt.Sprintf("CREATE OR REPLACE FUNCTION %s() RETURNS trigger %s AS %s",
		tx.db.ownName(captureName(t.ID)), definer+textSettings(c, types), literal(body.String())), nil
}

// textSettings returns the SET clauses of a capture function: as few as will do, since every call
// pays for each. A key needs a single text, by which the log is sorted and searched.
func textSettings(c engine.Captured, types []*pgvalue.Type) string {
	allOf := func(columns []int, kinds []pgvalue.Kind) bool {
		return !slices.ContainsFunc(columns, func(i int) bool { return !slices.Contains(kinds, types[i].Kind) })
	}
	switch {
	case !allOf(c.Table.Key, exactKinds):
		return exactText + singleText
	case !allOf(c.Columns, plainKinds):
		return exactText
	}
	return ""
}

// setValues sets the parts that list the logged columns and their values.
func (p *captureParts) setValues(c engine.Captured, state *tableState) {
	p.KeyLength = len(c.Table.Key)
	var logged, olds, news, eithers, oldElements, newElements []string
	for place, i := range c.Columns {
		column := &c.Table.Columns[i]
		old := state.fieldSQL("old", column.Name) + "::text"
		if column.Name == "" {
			old = "NULL::text"
		}
		either := old
		if place < p.KeyLength {
			news = append(news, "new."+quote(column.Name)+"::text")
			newElements = append(newElements, fmt.Sprintf("satchel_new[%d]", place+1))
			either = "coalesce(" + old + ", " + news[place] + ")"
		}
		logged = append(logged, logColumn(column))
		olds = append(olds, old)
		eithers = append(eithers, either+" AS "+logColumn(column))
		oldElements = append(oldElements, fmt.Sprintf("satchel_old[%d]", place+1))
	}
	p.Logged = commas(logged)
	p.Key = commas(logged[:p.KeyLength])
	p.OldValues = commas(olds)
	p.NewKey = commas(news)
	p.EitherValues = commas(eithers)
	p.OldElements = commas(oldElements)
	p.NewElements = commas(newElements)
}

// setComparisons sets the parts that compare old with new.
func (p *captureParts) setComparisons(t *schema.Table, types []*pgvalue.Type, state *tableState) {
	var bits, ids, sameKey []string
	for i := range t.Columns {
		column := &t.Columns[i]
		if column.Name == "" || state.virtualExpression(column.Name) != "" {
			continue
		}
		changed := differs(column, types[i])
		bits = append(bits, fmt.Sprintf("CASE WHEN %s THEN %d ELSE 0 END::bigint", changed, engine.Bit(column.ID)))
		ids = append(ids, fmt.Sprintf("CASE WHEN %s THEN %d END", changed, column.ID))
		if !slices.Contains(t.Key, i) {
			continue
		}
		was, is := "old."+quote(column.Name), "new."+quote(column.Name)
		if types[i].Kind != pgvalue.Opaque { // whose = may not be on the function's search path
			sameKey = append(sameKey, was+" = "+is)
		}
		if types[i].Kind != pgvalue.Integer {
			sameKey = append(sameKey, identical(was, is))
		}
	}
	p.SameKey = strings.Join(sameKey, " AND ")
	p.Mask = "(" + strings.Join(bits, " | ") + ")"
	p.Wide = engine.SharesBits(t)
	p.Listed = "NULL::int[]"
	if p.Wide {
		p.Listed = "array_remove(ARRAY[" + commas(ids) + "], NULL)"
	}
}

// setSequence sets the parts that are about the key's sequence.
func (p *captureParts) setSequence(t *schema.Table, types []*pgvalue.Type, state *tableState) {
	p.Chosen = "NULL::boolean"
	p.Reached = "NULL::bigint"
	i, column := state.sequenceColumn(t)
	if column == nil {
		return
	}
	p.Sequence = column.Sequence
	p.SequenceID = literal(column.Sequence) + "::regclass"
	if !column.Direct || types[i].Kind != pgvalue.Integer { // the key does not show which number it was made of
		p.Chosen = "(satchel_drawn[1] <> satchel_at)"
		return
	}
	key := "new." + quote(column.Name)
	p.Chosen = fmt.Sprintf("(%[1]s > satchel_drawn[1] AND %[1]s <= satchel_at)", key)
	p.Reached = fmt.Sprintf("(CASE WHEN %s <= satchel_at THEN satchel_at END)", key)
}

// truncate returns, as a literal, the start of the statement that logs a table's rows as deleted.
func (p captureParts) truncate(perRow bool) string {
	versions := "NULL::bigint, NULL"
	if perRow {
		versions = "txid_current(), old.tableoid::text || old.ctid::text"
	}
	const format = `INSERT INTO %s (seq, writer, stamp, sequence_file, sequence_at, op, xact, was, hashes, %s)
		SELECT $1, $2, $3, $4, $5, %d, %s, %s, %s FROM ONLY `
	return literal(fmt.Sprintf(format, p.Log, p.Logged, p.Delete, versions, p.Hashes, p.OldValues))
}

// differs returns SQL that tests whether an update changed a column's bits. It uses the type's
// own =, which is quicker, where that means the same.
func differs(c *schema.Column, t *pgvalue.Type) string {
	was, is := "old."+quote(c.Name), "new."+quote(c.Name)
	switch t.Kind {
	case pgvalue.Integer, pgvalue.Boolean, pgvalue.Bytes, pgvalue.UUID,
		pgvalue.Date, pgvalue.Time, pgvalue.Timestamp, pgvalue.Instant:
		return was + " IS DISTINCT FROM " + is
	case pgvalue.Text:
		return was + " IS DISTINCT FROM " + is + ` COLLATE "C"`
	}
	return "NOT " + identical(was, is)
}
