package postgres

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

// The objects that all capture shares. The applications' transactions only ever
// append, so none waits for another, or for a cycle.
const (
	// stateTable has, by the name of its function, the survey of each table as Install left it.
	stateTable = "satchel_capture"
	// lapsesTable names the functions that could not log a change.
	lapsesTable  = "satchel_lapses"
	touchedTable = "satchel_touched"
	logSequence  = "satchel_log_seq"
)

// captureVersion must change whenever what Install makes does. It is part of the
// Fingerprint, so that a new release looks at capture, and renews it.
const captureVersion = "4"

// post is a table that triggers report on: captured, or else watched.
type post struct {
	table    *schema.Table
	function string
	captured *engine.Captured
}

func posts(c engine.Capture) []post {
	var all []post
	for i, captured := range c.Tables {
		all = append(all, post{captured.Table, captureName(captured.Table.ID), &c.Tables[i]})
	}
	for _, t := range c.Watched {
		all = append(all, post{table: t, function: "satchel_watch_" + digest(t.FullName())})
	}
	return all
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

// beginInstall makes the objects that all capture shares, and finds what else is to change.
func (tx *transaction) beginInstall(c engine.Capture) ([]change, error) {
	tx.migration, tx.staged = nil, nil
	tx.forget()
	own := tx.db.own
	tx.queue("SET CONSTRAINTS ALL IMMEDIATE", // a table with checks outstanding cannot be altered
		"CREATE TABLE IF NOT EXISTS "+own(stateTable)+" (name text PRIMARY KEY, state text NOT NULL)",
		"CREATE TABLE IF NOT EXISTS "+own(lapsesTable)+" (name text NOT NULL)",
		"CREATE TABLE IF NOT EXISTS "+own(touchedTable)+" (name text NOT NULL)",
		"CREATE SEQUENCE IF NOT EXISTS "+own(logSequence),
		tx.db.defineTextFunction())
	return tx.changes(c)
}

func (tx *transaction) Install(c engine.Capture) error {
	changes, err := tx.beginInstall(c)
	if err != nil {
		return err
	}
	if err := tx.lockChanged(changes); err != nil {
		return err
	}
	if err := tx.identifyRows(); err != nil {
		return err
	}
	own := tx.db.own
	tx.queue("DELETE FROM " + own(stateTable))
	var wanted []string
	for _, ch := range changes {
		if err := tx.installPost(ch); err != nil {
			return ch.failed(err)
		}
		wanted = append(wanted, ch.function, ch.table.Name)
		if ch.captured != nil {
			wanted = append(wanted, logName(ch.table.ID), counterName(ch.table.ID))
		}
	}
	tx.queue("DELETE FROM " + own(lapsesTable))
	if err := tx.installNextID(c); err != nil {
		return err
	}
	if err := tx.drop("^satchel_(capture|watch|log|staged|counter)_[0-9a-f]+$", wanted); err != nil {
		return err
	}
	return tx.seal()
}

// change is how a post's capture differs from what it should be.
type change struct {
	post
	found survey
	// definition is the statement that makes its function.
	definition string
	triggers   []trigger
	// digest is that of all the statements that install it.
	digest string
	// outdated is set if Install last ran other statements, and lapsed if changes may have gone unlogged.
	outdated, lapsed bool
	// anew is set unless the triggers that are there can stay.
	anew bool
	// inPlace is set where only some triggers are amiss, as on a new partition. The function and the log stay.
	inPlace bool
	// present has, by its id, when each trigger that runs the function fires; or "" if that is amiss.
	present map[string]string
}

func (ch *change) due() bool { return ch.outdated || ch.lapsed }

func (ch *change) failed(err error) error {
	return fmt.Errorf("install capture on %s: %w", ch.table.FullName(), err)
}

// changes returns one for each post, even if that is listed twice.
func (tx *transaction) changes(c engine.Capture) ([]change, error) {
	var changes []change
	var before state
	err := tx.review(c, func(p post, installed state, found *survey) {
		if slices.ContainsFunc(changes, func(ch change) bool { return ch.function == p.function }) {
			return
		}
		before = installed
		recorded, lapsed := installed.surveys[p.function], installed.lapsed(p, found)
		changes = append(changes, change{
			post: p, found: *found, triggers: p.triggers(found), digest: recorded.Digest,
			lapsed: lapsed, anew: lapsed || p.captured != nil && p.perRow(found) != p.perRow(&recorded),
		})
	})
	if err != nil {
		return nil, err
	}
	for i := range changes {
		ch := &changes[i]
		if ch.found.OID == 0 {
			continue
		}
		ch.definition, err = tx.postFunction(ch.post, &ch.found)
		if err != nil {
			return nil, ch.failed(err)
		}
		recorded := ch.digest
		ch.digest = digest(captureVersion, ch.definition, fmt.Sprint(ch.triggers))
		ch.outdated = recorded != "" && recorded != ch.digest
		ch.inPlace = ch.lapsed && before.keepsFunction(ch)
		ch.anew = ch.anew && !ch.inPlace
		ch.present, err = tx.presentTriggers(ch)
		if err != nil {
			return nil, ch.failed(err)
		}
	}
	return changes, nil
}

// keepsFunction reports whether the function that Install last made is still the right one, and has not failed.
func (s state) keepsFunction(ch *change) bool {
	recorded := s.surveys[ch.function]
	same := recorded.Digest == digest(captureVersion, ch.definition, fmt.Sprint(ch.post.triggers(&recorded)))
	return same && recorded.OID == ch.found.OID && !slices.Contains(s.lapses, ch.function)
}

func (tx *transaction) presentTriggers(ch *change) (map[string]string, error) {
	present := map[string]string{}
	if !ch.due() || ch.anew {
		return present, nil
	}
	return present, tx.each(`SELECT format('%s ON %s.%I', tgname, relnamespace::regnamespace, relname),
			CASE tgenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END
		FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid WHERE tgfoid = to_regproc($1)`, func(row []any) error {
		present[text(row[0])] = text(row[1])
		return nil
	}, tx.db.own(ch.function))
}

func (tx *transaction) postFunction(p post, found *survey) (string, error) {
	if p.captured != nil {
		return tx.captureFunction(*p.captured, p.perRow(found), found)
	}
	body := "BEGIN INSERT INTO " + tx.db.own(touchedTable) +
		" VALUES (" + literal(p.table.FullName()) + "); RETURN NULL; END"
	return "CREATE OR REPLACE FUNCTION " + tx.db.own(p.function) + "() RETURNS trigger " + definer +
		" AS " + literal(body), nil
}

// installPost leaves alone, and unlocked, a table whose capture is as it should be.
func (tx *transaction) installPost(ch change) (err error) {
	found := ch.found
	if found.OID == 0 {
		return fmt.Errorf("there is no table %s", qualified(ch.table))
	}
	if ch.due() {
		if err := tx.installTriggers(ch); err != nil {
			return err
		}
		if ch.captured != nil && !ch.inPlace { // now that the table's writers are shut out
			if err := tx.fitLog(*ch.captured); err != nil {
				return err
			}
		}
		found, err = tx.survey(found.OID, ch.function)
		if err != nil {
			return err
		}
	}
	found.Digest = ch.digest
	encoded, err := json.Marshal(found)
	if err == nil {
		_, err = tx.rows("INSERT INTO "+tx.db.own(stateTable)+" VALUES ($1, $2) "+
			"ON CONFLICT (name) DO UPDATE SET state = excluded.state", ch.function, string(encoded))
	}
	return err
}

// installTriggers keeps those that can stay, since dropping one shuts out the table's
// readers too. They fire ALWAYS: so in a replica's session too, and so that it shows
// if they were disabled and enabled again.
func (tx *transaction) installTriggers(ch change) error {
	function := tx.db.own(ch.function)
	if ch.anew {
		tx.queue("DROP FUNCTION IF EXISTS " + function + " CASCADE")
	}
	tx.queue(ch.definition)
	unwanted := maps.Clone(ch.present)
	for _, t := range ch.triggers {
		delete(unwanted, t.id())
		fires, present := ch.present[t.id()]
		if !present {
			tx.queue(fmt.Sprintf("CREATE TRIGGER %s %s ON %s %s EXECUTE FUNCTION %s()",
				t.name, t.when, t.table, t.how, function))
		}
		if fires != t.fires() {
			tx.queue("ALTER TABLE ONLY " + t.table + " ENABLE " + t.fires() + " TRIGGER " + t.name)
		}
	}
	for name := range unwanted {
		tx.queue("DROP TRIGGER " + name)
	}
	return tx.flush()
}

// drop removes the tables of queries, and those of Satchel's objects whose names
// match, but for some.
func (tx *transaction) drop(pattern string, spared []string) error {
	names, err := json.Marshal(spared)
	if err != nil {
		return err
	}
	statements, err := tx.list(`
		SELECT format('DROP %s %s%s', kind, string_agg(object, ', '), CASE kind WHEN 'FUNCTION' THEN ' CASCADE' END) FROM (
			SELECT CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'r' THEN 'TABLE' ELSE 'SEQUENCE IF EXISTS' END, oid::regclass::text, relname, relnamespace,
				relname LIKE `+ours+` AND starts_with(obj_description(oid, 'pg_class'), $4)
			FROM pg_class WHERE relkind IN ('v', 'r', 'S')
			UNION ALL SELECT 'FUNCTION', oid::regprocedure::text, proname, pronamespace, false FROM pg_proc
		) objects (kind, object, name, namespace, query)
		WHERE namespace = $1::regnamespace AND (name ~ $2 OR query) AND NOT $3::jsonb ? name
		GROUP BY kind ORDER BY array_position('{VIEW,FUNCTION,TABLE}', kind)`, quote(tx.db.home), pattern, string(names), queryMark)
	if err != nil {
		return err
	}
	return tx.exec(statements...)
}

func (tx *transaction) Uninstall() error {
	tx.forget()
	statements, err := tx.list(`SELECT DISTINCT format('LOCK ONLY %s;', tgrelid::regclass)
		FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
		WHERE proname LIKE `+ours+` AND pronamespace = $1::regnamespace`, quote(tx.db.home))
	if err != nil {
		return err
	}
	if err := tx.lockAll(statements, "capture cannot be removed while open transactions use its tables"); err != nil {
		return err
	}
	return tx.drop("^satchel_", nil)
}
