package hubdb

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/system/spool"
)

// A log starts with no index of its keys, which every write would pay for. One that is
// often searched gets an index until it is consumed. A transaction that cannot write keeps an index of its own.
const (
	// An index pays after indexAfter searches of a log with longLog entries.
	indexAfter = 16
	longLog    = 2000
	keysSuffix = "_keys"
)

// logSearch is what a transaction keeps for searching one table's log.
type logSearch struct {
	// selection gives the ids of the entries that have its Values for keys.
	selection engine.Selection
	// wantsIndex is set until the log has an index that no savepoint can take back.
	wantsIndex bool
	// searched counts the searches while the transaction only reads.
	searched int
	// idsByKey is the index of a transaction that only reads. It has the id of each entry, under its sortable key.
	idsByKey spool.Multimap
}

func newLogSearch(t *schema.Table) *logSearch {
	log := &schema.Table{Name: logName(t.ID), Columns: []schema.Column{{Name: "id"}}}
	s := &logSearch{selection: engine.Selection{Table: log, Columns: []int{0}}}
	for _, i := range t.Key {
		column := t.Columns[i]
		column.Name = logColumn(t, i)
		s.selection.By = append(s.selection.By, len(log.Columns))
		log.Columns = append(log.Columns, column)
	}
	return s
}

// search returns a part of a log that has all the entries of these keys, unless there are none.
func (tx *transaction) search(t *schema.Table, keys [][]any) (p logPart, found bool, err error) {
	log := logName(t.ID)
	length, err := tx.lastEntry(t.ID)
	if err != nil {
		return logPart{}, false, err
	}
	if length == 0 {
		return logPart{}, false, nil
	}
	if length <= int64(len(keys)) {
		return logPart{from: log}, true, nil
	}
	s := tx.searches[t]
	if s == nil {
		s = newLogSearch(t)
		tx.searches[t] = s
	}
	if !tx.writing {
		s.searched++
		if s.searched >= indexAfter && length >= longLog {
			return tx.searchOwnIndex(t, s, keys)
		}
	}
	tx.pooled.searches[log]++
	if tx.pooled.searches[log] >= indexAfter && length >= longLog && tx.writing {
		tx.pooled.searches[log] = 0
		if err := tx.indexLog(t, s); err != nil {
			return logPart{}, false, err
		}
	}
	var ids []int64
	selection := s.selection
	selection.Values = keys
	err = tx.Select(selection, func(row []any) error {
		ids = append(ids, row[0].(int64))
		return nil
	})
	return partByIDs(t, ids), len(ids) > 0, err
}

// searchOwnIndex is search by logSearch.idsByKey, which it fills at the first call.
func (tx *transaction) searchOwnIndex(t *schema.Table, s *logSearch, keys [][]any) (logPart, bool, error) {
	sortable := func(key []any) []byte { return t.Identify(t.Key, key).AppendSortable(nil) }
	if s.idsByKey.Len() == 0 {
		err := tx.Query("SELECT id, "+logKey(t)+" FROM "+logName(t.ID)+" WHERE id > 0", func(row []any) error {
			s.idsByKey.Add(sortable(row[1:]), binary.AppendVarint(nil, row[0].(int64)))
			return nil
		})
		if err != nil {
			s.idsByKey.Close()
			return logPart{}, false, err
		}
	}
	var ids []int64
	for _, key := range keys {
		err := s.idsByKey.Find(sortable(key), func(packed []byte) error {
			id, _ := binary.Varint(packed)
			ids = append(ids, id)
			return nil
		})
		if err != nil {
			return logPart{}, false, err
		}
	}
	return partByIDs(t, ids), len(ids) > 0, nil
}

func partByIDs(t *schema.Table, ids []int64) logPart {
	return logPart{
		from: "(SELECT * FROM " + logName(t.ID) + " WHERE id IN (SELECT value FROM json_each(?1)))",
		args: []any{jsonList(ids)},
	}
}

func jsonList(ids []int64) string {
	return "[" + strings.Join(mapped(ids, func(id int64) string { return strconv.FormatInt(id, 10) }), ",") + "]"
}

func (tx *transaction) indexLog(t *schema.Table, s *logSearch) error {
	log := logName(t.ID)
	s.wantsIndex = tx.savepoints.open > 0
	// An application that lacks a collation of the index could no longer write.
	if slices.ContainsFunc(t.Key, func(i int) bool { return !isBuiltInCollation(t.Columns[i].Collation) }) {
		tx.atCommit[dropKeyIndex(log)] = nil
	}
	_, err := tx.conn.Exec("CREATE INDEX IF NOT EXISTS " + log + keysSuffix + " ON " + log + " (" + logKey(t) + ")")
	return err
}

func dropKeyIndex(log string) string { return "DROP INDEX IF EXISTS " + log + keysSuffix }

// indexLogs makes again, outside any savepoint, the indexes that one may have taken back.
func (tx *transaction) indexLogs() error {
	if tx.savepoints.open > 0 {
		return nil
	}
	for t, s := range tx.searches {
		if !s.wantsIndex {
			continue
		}
		if err := tx.indexLog(t, s); err != nil {
			return err
		}
	}
	return nil
}
