package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/postgres/pgvalue"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/txfile"
)

// A capture function names the table's columns in its body, where the server
// tracks no dependency, and logs them as text, so that it stands in the way of
// no migration. It first tries what reads those columns in a block that catches
// errors. If a column that it only compares has gone, it logs that every column
// changed; if one that it logs has gone, it notes a lapse. The block writes
// nothing, and so takes none of the application's subtransaction ids.

// definer is how every function of Satchel's runs.
const definer = "LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp"

// exactText keeps the text of a logged value from depending on the application's settings.
const exactText = " SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3"

// attributed gives the writer. Only a role with Satchel's own rights is believed.
const attributed = `CASE WHEN current_setting('` + writerSetting + `', true) ~ '^[0-9]{1,18}$' AND pg_has_role(session_user, current_user, 'MEMBER')
		THEN current_setting('` + writerSetting + `')::bigint ELSE 0 END`

const byStatement = `DECLARE
	satchel_writer bigint := {writer};
	satchel_seq bigint := nextval({sequence});
BEGIN
	IF TG_OP = 'INSERT' THEN
		BEGIN
			PERFORM FROM satchel_new new WHERE false AND ROW({new key}) IS NULL;
		EXCEPTION WHEN OTHERS THEN {lapse}
		END;
		INSERT INTO {log} (seq, op, writer, {key}) SELECT satchel_seq, {insert}, satchel_writer, {new key} FROM satchel_new new;
	ELSIF TG_OP = 'UPDATE' THEN
		BEGIN
			PERFORM FROM satchel_old old, satchel_new new WHERE false AND {same key} AND ROW({old values}, {mask}) IS NULL;
		EXCEPTION WHEN OTHERS THEN
			BEGIN
				PERFORM FROM satchel_old old, satchel_new new WHERE false AND {same key} AND ROW({old values}) IS NULL;
			EXCEPTION WHEN OTHERS THEN {lapse}
			END;
			{log updates, of every column};
			RETURN NULL;
		END;
		{log updates};
	ELSIF TG_OP = 'DELETE' THEN
		BEGIN
			PERFORM FROM satchel_old old WHERE false AND ROW({old values}) IS NULL;
		EXCEPTION WHEN OTHERS THEN {lapse}
		END;
		INSERT INTO {log} (seq, op, writer, {logged}) SELECT satchel_seq, {delete}, satchel_writer, {old values} FROM satchel_old old;
	ELSE
		{truncate}
	END IF;
	RETURN NULL;
END`

// logUpdates pairs old rows with new by a full join, which finds changes of key,
// and which no cached plan can turn into a nested loop.
const logUpdates = `INSERT INTO {log} (seq, op, writer, changed, {logged})
			SELECT * FROM (
				SELECT satchel_seq, CASE WHEN {no old row} THEN {insert} WHEN {no new row} THEN {delete} ELSE {update} END AS op,
					satchel_writer, {changed} AS changed, {either values}
				FROM satchel_old old FULL JOIN satchel_new new ON {same key} OFFSET 0
			) entry WHERE entry.op <> {update} OR entry.changed <> 0`

// byRow also logs the versions of the row, by which inOrder sorts the entries.
const byRow = `DECLARE
	satchel_writer bigint := {writer};
	satchel_seq bigint := nextval({sequence});
	satchel_changed bigint := {every};
	satchel_old text[];
	satchel_new text[];
	satchel_was text;
	satchel_is text;
BEGIN
	IF TG_OP = 'TRUNCATE' THEN
		{truncate}
		RETURN NULL;
	END IF;
	BEGIN
		IF TG_OP <> 'INSERT' THEN
			satchel_old := ARRAY[{old values}];
			satchel_was := TG_RELID::text || old.ctid::text;
		END IF;
		IF TG_OP <> 'DELETE' THEN
			satchel_new := ARRAY[{new key}];
			satchel_is := TG_RELID::text || new.ctid::text;
		END IF;
	EXCEPTION WHEN OTHERS THEN {lapse}
	END;
	IF satchel_old[1:{key length}] = satchel_new THEN
		BEGIN
			satchel_changed := {mask};
		EXCEPTION WHEN OTHERS THEN NULL;
		END;
		INSERT INTO {log} (seq, op, writer, changed, xact, was, became, {logged})
		VALUES (satchel_seq, {update}, satchel_writer, satchel_changed, txid_current(), satchel_was, satchel_is, {old elements});
		RETURN NULL;
	END IF;
	IF TG_OP <> 'INSERT' THEN
		INSERT INTO {log} (seq, op, writer, xact, was, {logged})
		VALUES (satchel_seq, {delete}, satchel_writer, txid_current(), satchel_was, {old elements});
	END IF;
	IF TG_OP <> 'DELETE' THEN
		INSERT INTO {log} (seq, op, writer, xact, became, {key})
		VALUES (satchel_seq, {insert}, satchel_writer, txid_current(), satchel_is, {new elements});
	END IF;
	RETURN NULL;
END`

// logTruncate notes a lapse where its snapshot may not show every row that goes.
const logTruncate = `BEGIN
			EXECUTE {truncated rows} || TG_RELID::regclass::text || ' old' USING satchel_seq, satchel_writer;
		EXCEPTION WHEN syntax_error_or_access_rule_violation THEN {lapse}
		END;
		IF current_setting('transaction_isolation') <> 'read committed' THEN {lapse}
		END IF;`

func logName(id txfile.TableID) string     { return numbered("satchel_log_", id) }
func captureName(id txfile.TableID) string { return numbered("satchel_capture_", id) }
func logColumn(c *schema.Column) string    { return numbered("c", c.ID) }

// captureFunction returns the statement that defines the table's trigger
// function. A column with no name has been dropped, and is logged as NULL.
func (tx *transaction) captureFunction(c engine.Captured, perRow bool) (string, error) {
	t, keyLength := c.Table, len(c.Table.Key)
	var logged, olds, news, eithers, oldElements, newElements, sameKey, bits []string
	settings := definer
	for i := range t.Columns {
		column := &t.Columns[i]
		if column.Name == "" {
			continue
		}
		typ, err := tx.typeOf(column)
		if err != nil {
			return "", err
		}
		bits = append(bits, fmt.Sprintf("CASE WHEN %s THEN %d ELSE 0 END::bigint", differs(column, typ), engine.Bit(column.ID)))
		if slices.Contains(c.Columns, i) && !slices.Contains(plainKinds, typ.Kind) {
			settings = definer + exactText
		}
		if slices.Contains(t.Key, i) {
			sameKey = append(sameKey, fmt.Sprintf("old.%[1]s = new.%[1]s", quote(column.Name)))
			if typ.Kind != pgvalue.Integer {
				sameKey = append(sameKey, identical("old."+quote(column.Name), "new."+quote(column.Name)))
			}
		}
	}
	for place, i := range c.Columns {
		name := quote(t.Columns[i].Name)
		old := "old." + name + "::text"
		if t.Columns[i].Name == "" {
			old = "NULL::text"
		}
		logged, olds, oldElements = append(logged, logColumn(&t.Columns[i])), append(olds, old), append(oldElements, numbered("satchel_old[", place+1)+"]")
		if place < keyLength {
			news, newElements = append(news, "new."+name+"::text"), append(newElements, numbered("satchel_new[", place+1)+"]")
			old = "coalesce(" + old + ", " + news[place] + ")"
		}
		eithers = append(eithers, old+" AS "+logged[place])
	}

	log, mask, every := tx.db.own(logName(t.ID)), "("+strings.Join(bits, " | ")+")", numbered("", engine.Every)
	template, versions := byStatement, "NULL::bigint, NULL"
	if perRow {
		template, versions = byRow, "txid_current(), old.tableoid::text || old.ctid::text"
	}
	template = strings.NewReplacer("{truncate}", logTruncate,
		"{log updates}", strings.Replace(logUpdates, "{changed}", "{mask}", 1),
		"{log updates, of every column}", strings.Replace(logUpdates, "{changed}", "{every}", 1)).Replace(template)
	first := quote(t.Columns[t.Key[0]].Name)
	body := strings.NewReplacer(
		"{writer}", attributed, "{sequence}", literal(tx.db.own(logSequence)), "{log}", log,
		"{lapse}", "INSERT INTO "+tx.db.own(lapsesTable)+" VALUES ("+literal(captureName(t.ID))+"); RETURN NULL;",
		"{insert}", numbered("", int(txfile.Insert)), "{update}", numbered("", int(txfile.Update)), "{delete}", numbered("", int(txfile.Delete)),
		"{key}", commas(logged[:keyLength]), "{logged}", commas(logged), "{key length}", numbered("", keyLength),
		"{new key}", commas(news), "{old values}", commas(olds), "{either values}", commas(eithers),
		"{old elements}", commas(oldElements), "{new elements}", commas(newElements),
		"{same key}", strings.Join(sameKey, " AND "), "{no old row}", "old."+first+" IS NULL", "{no new row}", "new."+first+" IS NULL",
		"{mask}", mask, "{every}", every,
		"{truncated rows}", literal(fmt.Sprintf("INSERT INTO %s (seq, op, writer, xact, was, %s) SELECT $1, %d, $2, %s, %s FROM ONLY ",
			log, commas(logged), txfile.Delete, versions, commas(olds))),
	).Replace(template)
	return "CREATE OR REPLACE FUNCTION " + tx.db.own(captureName(t.ID)) + "() RETURNS trigger " + settings +
		" AS " + literal("#variable_conflict use_column\n"+body), nil
}

// plainKinds have one text under all settings.
var plainKinds = []pgvalue.Kind{
	pgvalue.Integer, pgvalue.Boolean, pgvalue.Numeric, pgvalue.Text, pgvalue.Padded, pgvalue.Caseless, pgvalue.UUID, pgvalue.Enum,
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
