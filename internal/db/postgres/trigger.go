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
	Log, LogSequence       string
	Insert, Update, Delete int
	// Lapse notes one, and returns.
	Lapse string

	// Logged names the log's columns for the table's, and Key the first KeyLength of those.
	Logged, Key string
	KeyLength   int
	// These are values for them: from the rows, from old or else new, and from arrays.
	OldValues, NewKey, EitherValues, OldElements, NewElements string
	SameKey                                                   string

	// Mask and Listed say what an update changed. Listed is NULL unless the table is Wide.
	Mask, Listed string
	Wide         bool
	Hashes       string
	// The statements that log a TRUNCATE each end in FROM ONLY.
	TruncateHashed, TruncateUnhashed string

	// Sequence is the one that fills a column of the key, if any. Chosen tests whether
	// this statement drew the new key from it. Reached is the sequence's position, if
	// that is at the new key or beyond it.
	Sequence, Chosen, Reached string
	// SequenceID is its OID.
	SequenceID  string
	Partitioned bool
	// These name the settings in which one trigger leaves word for another.
	DrawnSetting, DrawingSetting, UpdatingSetting, LeftSetting string
}

// Blind returns the parts that serve once a column which is not logged has gone.
func (p captureParts) Blind() captureParts {
	p.Mask, p.Listed, p.Hashes = numbered("", engine.Every), "NULL::int[]", "NULL::bigint[]"
	return p
}

// captureFunction returns the statement that defines the table's trigger
// function. A column with no name has been dropped, and is logged as NULL.
func (tx *transaction) captureFunction(c engine.Captured, perRow bool, found *survey) (string, error) {
	t := c.Table
	types, err := tx.columnTypes(t)
	if err != nil {
		return "", err
	}
	parts := captureParts{
		Log:         tx.db.own(logName(t.ID)),
		LogSequence: literal(tx.db.own(logSequence)),
		Insert:      int(txfile.Insert), Update: int(txfile.Update), Delete: int(txfile.Delete),
		Lapse:           "INSERT INTO " + tx.db.own(lapsesTable) + " VALUES (" + literal(captureName(t.ID)) + "); RETURN NULL;",
		Hashes:          tx.db.hashes("old", t, types),
		Partitioned:     found.partitioned(),
		DrawnSetting:    literal(numbered("satchel.drawn_", t.ID) + "_"),
		DrawingSetting:  literal(numbered("satchel.drawing_", t.ID)),
		UpdatingSetting: literal(numbered("satchel.updating_", t.ID)),
		LeftSetting:     literal(numbered("satchel.left_", t.ID) + "_"),
	}
	parts.setValues(c, found)
	parts.setComparisons(t, types, found)
	parts.setSequence(t, types, found)
	parts.TruncateHashed = parts.truncate(perRow)
	parts.TruncateUnhashed = parts.Blind().truncate(perRow)

	source := "by statement"
	if perRow {
		source = "by row"
	}
	var body strings.Builder
	if err := captureSource.ExecuteTemplate(&body, source, parts); err != nil {
		return "", err
	}
	return fmt.Sprintf("CREATE OR REPLACE FUNCTION %s() RETURNS trigger %s AS %s",
		tx.db.own(captureName(t.ID)), definer+textSettings(c, types), literal(body.String())), nil
}

// textSettings returns as few as will do, since every call pays for each. A key
// needs a single text, by which the log is sorted and searched.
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

func (p *captureParts) setValues(c engine.Captured, found *survey) {
	p.KeyLength = len(c.Table.Key)
	var logged, olds, news, eithers, oldElements, newElements []string
	for place, i := range c.Columns {
		column := &c.Table.Columns[i]
		old := found.field("old", column.Name) + "::text"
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
	p.Logged, p.Key = commas(logged), commas(logged[:p.KeyLength])
	p.OldValues, p.NewKey, p.EitherValues = commas(olds), commas(news), commas(eithers)
	p.OldElements, p.NewElements = commas(oldElements), commas(newElements)
}

func (p *captureParts) setComparisons(t *schema.Table, types []*pgvalue.Type, found *survey) {
	var bits, ids, sameKey []string
	for i := range t.Columns {
		column := &t.Columns[i]
		if column.Name == "" || found.virtual(column.Name) != "" {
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
	p.Wide, p.Listed = engine.SharesBits(t), "NULL::int[]"
	if p.Wide {
		p.Listed = "array_remove(ARRAY[" + commas(ids) + "], NULL)"
	}
}

func (p *captureParts) setSequence(t *schema.Table, types []*pgvalue.Type, found *survey) {
	p.Chosen, p.Reached = "NULL::boolean", "NULL::bigint"
	i, column := found.drawnKey(t)
	if column == nil {
		return
	}
	p.Sequence, p.SequenceID = column.Sequence, literal(column.Sequence)+"::regclass"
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
	return literal(fmt.Sprintf(`INSERT INTO %s (seq, writer, stamp, sequence_file, sequence_at, op, xact, was, hashes, %s)
		SELECT $1, $2, $3, $4, $5, %d, %s, %s, %s FROM ONLY `, p.Log, p.Logged, p.Delete, versions, p.Hashes, p.OldValues))
}

// differs tests whether an update changed a column's bits. The type's own = is
// quicker, where it means that.
func differs(c *schema.Column, t *pgvalue.Type) string {
	was, is := "old."+quote(c.Name), "new."+quote(c.Name)
	switch t.Kind {
	case pgvalue.Integer, pgvalue.Boolean, pgvalue.Bytes, pgvalue.UUID, pgvalue.Date, pgvalue.Time, pgvalue.Timestamp, pgvalue.Instant:
		return was + " IS DISTINCT FROM " + is
	case pgvalue.Text:
		return was + " IS DISTINCT FROM " + is + ` COLLATE "C"`
	}
	return "NOT " + identical(was, is)
}
