package hubdb

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
)

// Fingerprint digests the schema's text, since its version number is changed by
// VACUUM and repeated after a restore, and the rows whose loss is a lapse. It also
// changes with the release, if that must renew the triggers.
func (tx *transaction) Fingerprint() (string, error) {
	if err := tx.usable(); err != nil {
		return "", err
	}
	digest := sha256.New()
	write := func(row []any) error {
		_, err := fmt.Fprint(digest, row[0], "\x00")
		return err
	}
	queries := []string{fmt.Sprint("SELECT ", captureVersion)}
	// Of the order of objects, only that of the user's triggers among all matters,
	// and VACUUM keeps it.
	const objects = `SELECT sql, name, type FROM sqlite_master WHERE sql NOT NULL AND name NOT GLOB 'sqlite_*'
		AND name NOT GLOB '` + logPrefix + "*" + keysSuffix + `'
		ORDER BY iif(type = 'trigger',
			sum(type = 'trigger' AND name NOT GLOB 'satchel_*') OVER (ORDER BY rowid), -1), name`
	err := tx.conn.Query(objects, func(row []any) error {
		switch name := fmt.Sprint(row[1]); {
		case row[2] != "table":
		case isLog(name):
			queries = append(queries, countSentinel(name))
		case name == "satchel_node":
			queries = append(queries, selectSchemaAndTerms)
		case name == "satchel_watched":
			queries = append(queries, "SELECT id || name FROM satchel_watched")
		case name == "satchel_installed":
			queries = append(queries, "SELECT owner || record FROM satchel_installed")
		}
		return write(row)
	})
	if err != nil {
		return "", err
	}
	for _, sql := range queries {
		if err := tx.conn.Query(sql, write); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", digest.Sum(nil)[:16]), nil
}

// captureState compares the database's triggers with the registry.
type captureState struct {
	tx       *transaction
	records  map[string]record
	triggers []sqlite.Trigger
}

func (tx *transaction) readCaptureState() (*captureState, error) {
	if err := tx.usable(); err != nil {
		return nil, err
	}
	records, err := tx.records()
	if err != nil {
		return nil, err
	}
	triggers, err := tx.conn.Triggers()
	if err != nil {
		return nil, err
	}
	return &captureState{tx, records, triggers}, nil
}

func (tx *transaction) Lapsed(c engine.Capture) (names []string, err error) {
	s, err := tx.readCaptureState()
	if err != nil {
		return nil, err
	}
	for _, captured := range c.Tables {
		complete, err := s.isFullyLogged(captured)
		if err != nil {
			return nil, err
		}
		if !complete {
			names = append(names, captured.Table.FullName())
		}
	}
	for _, t := range c.Watched {
		complete, err := s.isFullyWatched(t.Name)
		if err != nil {
			return nil, err
		}
		if !complete && !slices.Contains(names, t.FullName()) {
			names = append(names, t.FullName())
		}
	}
	return names, nil
}

func (tx *transaction) NeedsReinstall(c engine.Capture) (bool, error) {
	s, err := tx.readCaptureState()
	if err != nil {
		return false, err
	}
	for _, captured := range c.Tables {
		owner := logOwner(captured.Table.ID)
		r, recorded := s.records[owner]
		outdated := recorded && r.Version != captureVersion
		if outdated || len(s.newerUserTriggers(owner)) > 0 {
			return true, nil
		}
	}
	for _, name := range []string{"satchel_writer", "satchel_next_id"} {
		found, err := tx.exists(name)
		if err != nil {
			return false, err
		}
		if !found {
			return true, nil
		}
	}
	return false, nil
}

// isFullyLogged reports whether every change to a table has been logged.
func (s *captureState) isFullyLogged(c engine.Captured) (bool, error) {
	owner, log := logOwner(c.Table.ID), logName(c.Table.ID)
	table, err := s.tableWithTriggers(owner, c.Table.Name)
	if err != nil {
		return false, err
	}
	stopsCapture := func(t sqlite.Trigger) bool { return sqlite.StopsLaterTriggers(t.SQL) }
	if table == "" || slices.ContainsFunc(s.newerUserTriggers(owner), stopsCapture) {
		return false, nil
	}
	intact, err := s.tx.hasSentinel(log)
	if err != nil {
		return false, err
	}
	if !intact {
		return false, nil
	}
	actual, err := s.tx.conn.DescribeTable(table)
	if err != nil {
		return false, err
	}
	// Through a unique index that the triggers do not know, OR REPLACE deletes unseen.
	unknown := func(index string) bool { return !slices.Contains(s.records[owner].Uniques, index) }
	return !slices.ContainsFunc(uniqueSignatures(actual), unknown), nil
}

// hasSentinel reports whether a log exists, and has not been wiped.
func (tx *transaction) hasSentinel(log string) (bool, error) {
	found, err := tx.exists(log)
	if err != nil {
		return false, err
	}
	if !found {
		return false, nil
	}
	sentinels, err := tx.conn.Int(countSentinel(log))
	return sentinels > 0, err
}

// isFullyWatched reports whether every change to a table has been counted.
func (s *captureState) isFullyWatched(name string) (bool, error) {
	found, err := s.tx.exists("satchel_watched")
	if err != nil {
		return false, err
	}
	if !found {
		return false, nil
	}
	rows, err := s.tx.conn.Rows("SELECT id FROM satchel_watched")
	if err != nil {
		return false, err
	}
	for _, row := range rows {
		owner := watchOwner(row[0].(int64))
		table, err := s.tableWithTriggers(owner, name)
		if err != nil {
			return false, err
		}
		isThatTable := sqlite.SameName(table, name) || sqlite.SameName(s.records[owner].Table, name)
		if table != "" && isThatTable {
			return true, nil
		}
	}
	return false, nil
}

// tableWithTriggers returns the table that has all the owner's triggers as they were
// made, or "". That is the table called name, unless a rename left none so called.
func (s *captureState) tableWithTriggers(owner, name string) (table string, err error) {
	missing := len(s.records[owner].Triggers)
	for _, t := range s.triggers {
		want, ours := s.records[owner].Triggers[t.Name]
		unchanged := ours && want == triggerDigest(t.SQL)
		if unchanged && (table == "" || sqlite.SameName(table, t.Table)) {
			table = t.Table
			missing--
		}
	}
	if missing > 0 {
		return "", nil
	}
	if !sqlite.SameName(table, name) {
		replaced, err := s.tx.exists(name)
		if err != nil {
			return "", err
		}
		if replaced {
			return "", nil
		}
	}
	return table, nil
}

// newerUserTriggers returns the user's triggers that fire before one of the owner's.
func (s *captureState) newerUserTriggers(owner string) (newer []sqlite.Trigger) {
	table := ""
	for _, t := range s.triggers {
		if _, ours := s.records[owner].Triggers[t.Name]; ours {
			table = t.Table
		} else if table != "" && sqlite.SameName(t.Table, table) && !strings.HasPrefix(t.Name, "satchel_") {
			newer = append(newer, t)
		}
	}
	return newer
}
