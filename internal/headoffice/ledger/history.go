package ledger

import (
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// HistoryStore holds who changed which row in which cycle.
type HistoryStore struct{ db engine.Ledger }

// Save stores the history of a table in a cycle.
func (s HistoryStore) Save(cycle txfile.Cycle, table txfile.TableID, record *history.Record) error {
	const sql = "INSERT INTO satchel_history (cycle, tbl, ends, part, changed, edits) VALUES (?, ?, ?, ?, ?, ?)"
	for ends, packed := range []*history.Packed{&record.All, &record.Ends} {
		part := -1
		err := packed.EachPart(func(edits []byte) error {
			part++
			return s.db.ExecQueued(sql, cycle, table, ends, part, int64(record.Changed), edits)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Edits gives the edits of a table in the cycles (after, through], oldest first. With onlyEnds, it gives just the
// edits with which a row may have ended.
func (s HistoryStore) Edits(
	table txfile.TableID, onlyEnds bool, after, through txfile.Cycle, each func(value.Key, history.Edit),
) error {
	const sql = "SELECT cycle, edits FROM satchel_history " +
		"WHERE tbl = ? AND ends = ? AND cycle > ? AND cycle <= ? ORDER BY cycle, part"
	return s.db.Query(sql, func(row []any) error {
		history.Unpack(row[1].([]byte), txfile.Cycle(row[0].(int64)), each)
		return nil
	}, table, boolToInt(onlyEnds), after, through)
}

// Purged returns what is known of a table's purged history.
func (s HistoryStore) Purged(table txfile.TableID) (*history.PurgeSummary, error) {
	forgotten, err := queryFirst[history.PurgeSummary](s.db, "SELECT data FROM satchel_forgotten WHERE tbl = ?", table)
	if err != nil {
		return &history.PurgeSummary{}, err
	}
	if forgotten == nil {
		forgotten = &history.PurgeSummary{}
	}
	return forgotten, nil
}

func (s HistoryStore) savePurged(table txfile.TableID, forgotten *history.PurgeSummary) error {
	const sql = "INSERT INTO satchel_forgotten (tbl, data) VALUES (?, ?) " +
		"ON CONFLICT (tbl) DO UPDATE SET data = excluded.data"
	return s.db.ExecQueued(sql, table, encode(forgotten))
}

// purgeEdits drops the edits of the cycles up to horizon, and keeps a summary of them.
func (s HistoryStore) purgeEdits(horizon txfile.Cycle) error {
	sums := map[txfile.TableID]*history.PurgeSummary{}
	const sql = "SELECT tbl, cycle, changed, ends FROM satchel_history WHERE cycle <= ?"
	err := s.db.Query(sql, func(row []any) (err error) {
		table := txfile.TableID(row[0].(int64))
		if sums[table] == nil {
			sums[table], err = s.Purged(table)
			if err != nil {
				return err
			}
		}
		sums[table].Add(txfile.Cycle(row[1].(int64)), engine.Mask(row[2].(int64)), row[3] == int64(1))
		return nil
	}, horizon)
	if err != nil {
		return err
	}
	for table, sum := range sums {
		if err := s.savePurged(table, sum); err != nil {
			return err
		}
	}
	return s.db.ExecQueued("DELETE FROM satchel_history WHERE cycle <= ?", horizon)
}

// Purge drops all that is kept of the cycles up to horizon, and the conflicts from before the given time. A
// conflict that lost a value stays.
func (s HistoryStore) Purge(horizon txfile.Cycle, before time.Time) error {
	for _, sql := range []string{
		"DELETE FROM satchel_cycles WHERE number <= ?",
		"DELETE FROM satchel_digests WHERE cycle <= ?",
		"DELETE FROM satchel_past_pairs WHERE cycle <= ?",
		"DELETE FROM satchel_losses WHERE cycle <= ?",
	} {
		if err := s.db.ExecQueued(sql, horizon); err != nil {
			return err
		}
	}
	if err := RelayedStore(s).purge(horizon); err != nil {
		return err
	}
	if err := s.purgeEdits(horizon); err != nil {
		return err
	}
	const sql = "DELETE FROM satchel_conflicts WHERE rule IN ('add', 'cascade') AND at < ?"
	return s.db.ExecQueued(sql, before.UnixMilli())
}
