package ledger

import (
	"encoding/binary"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// historyTables hold a history.Record for each table and cycle, and a
// history.Forgotten for each table.
const historyTables = `
CREATE TABLE satchel_history (cycle BIGINT NOT NULL, tbl BIGINT NOT NULL, ends BIGINT NOT NULL, part BIGINT NOT NULL,
  changed BIGINT NOT NULL, edits BLOB NOT NULL, PRIMARY KEY (tbl, ends, cycle, part));
CREATE INDEX satchel_history_cycle ON satchel_history (cycle);
CREATE TABLE satchel_forgotten (tbl BIGINT PRIMARY KEY, data TEXT NOT NULL);
`

// SaveEdits stores the history of a table in a cycle.
func (l Ledger) SaveEdits(cycle uint64, table txfile.TableID, record *history.Record) error {
	for ends, packed := range []history.Packed{record.All, record.Ends} {
		for part, edits := range packed.Parts {
			err := l.Tx.Post("INSERT INTO satchel_history (cycle, tbl, ends, part, changed, edits) VALUES (?, ?, ?, ?, ?, ?)",
				cycle, table, ends, part, int64(record.Changed), edits)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Edits gives those of a table in the cycles (after, through], oldest first. With
// onlyEnds, it gives just those with which a row may have ended.
func (l Ledger) Edits(table txfile.TableID, onlyEnds bool, after, through uint64, each func(value.Key, history.Edit)) error {
	const sql = "SELECT cycle, edits FROM satchel_history WHERE tbl = ? AND ends = ? AND cycle > ? AND cycle <= ? ORDER BY cycle, part"
	return l.Tx.Query(sql, func(row []any) error {
		history.Unpack(row[1].([]byte), uint64(row[0].(int64)), each)
		return nil
	}, table, flag(onlyEnds), after, through)
}

// Forgotten returns what is known of a table's purged history.
func (l Ledger) Forgotten(table txfile.TableID) (*history.Forgotten, error) {
	forgotten, err := first[history.Forgotten](l, "SELECT data FROM satchel_forgotten WHERE tbl = ?", table)
	if forgotten == nil {
		forgotten = &history.Forgotten{}
	}
	return forgotten, err
}

func (l Ledger) saveForgotten(table txfile.TableID, forgotten *history.Forgotten) error {
	return l.Tx.Post("INSERT INTO satchel_forgotten (tbl, data) VALUES (?, ?) ON CONFLICT (tbl) DO UPDATE SET data = excluded.data",
		table, encode(forgotten))
}

// purgeEdits drops the edits of the cycles up to horizon, and keeps their sum.
func (l Ledger) purgeEdits(horizon uint64) error {
	sums := map[txfile.TableID]*history.Forgotten{}
	err := l.Tx.Query("SELECT tbl, cycle, changed, ends FROM satchel_history WHERE cycle <= ?", func(row []any) (err error) {
		table := txfile.TableID(row[0].(int64))
		if sums[table] == nil {
			sums[table], err = l.Forgotten(table)
		}
		sums[table].Add(uint64(row[1].(int64)), engine.Mask(row[2].(int64)), row[3] == int64(1))
		return err
	}, horizon)
	if err != nil {
		return err
	}
	for table, sum := range sums {
		if err := l.saveForgotten(table, sum); err != nil {
			return err
		}
	}
	return l.Tx.Post("DELETE FROM satchel_history WHERE cycle <= ?", horizon)
}

// convertEdits moves the history of format 1, which kept nothing of what it purged.
func convertEdits(l Ledger, state *State) error {
	if err := l.Tx.Define(historyTables); err != nil {
		return err
	}
	var records [][]any
	err := l.Tx.Query("SELECT DISTINCT cycle, tbl FROM satchel_edits", func(row []any) error {
		records = append(records, row)
		return nil
	})
	if err != nil {
		return err
	}
	for _, row := range records {
		if err := convertRecord(l, uint64(row[0].(int64)), txfile.TableID(row[1].(int64))); err != nil {
			return err
		}
	}
	if err := forgetUpTo(l, state.Horizon); err != nil {
		return err
	}
	if _, err := l.Count(unmarkedUntil, int64(state.Cycle)+1); err != nil {
		return err
	}
	return l.Tx.Post("DROP TABLE satchel_edits")
}

// unmarkedUntil names the counter with the cycle that distributes the last of a log of format 1.
const unmarkedUntil = "unmarked until"

// LogIsUnmarked implements routing.Records.
func (l Ledger) LogIsUnmarked() (bool, error) {
	until, err := l.Counter(unmarkedUntil)
	if err != nil || until == 0 {
		return false, err
	}
	state, err := l.State()
	if err != nil {
		return false, err
	}
	return state.Cycle < uint64(until), nil
}

// convertRecord reads edits of format 1: a key, a node, and a Mask plus 1. An empty
// Mask stood for an arrival, and a full one for an insert, be it of a new row or not.
func convertRecord(l Ledger, cycle uint64, table txfile.TableID) error {
	var record history.Record
	err := l.Tx.Query("SELECT edits FROM satchel_edits WHERE cycle = ? AND tbl = ? ORDER BY part", func(row []any) error {
		for rest := row[0].([]byte); len(rest) > 0; {
			var key value.Key
			key, rest = value.ReadKey(rest)
			node, nodeSize := binary.Varint(rest)
			mask, maskSize := binary.Uvarint(rest[nodeSize:])
			rest = rest[nodeSize+maskSize:]
			e := history.Edit{Writer: engine.Writer{Node: node}, Changed: engine.Columns{Mask: engine.Mask(mask-1) & engine.Every}}
			switch e.Changed.Mask {
			case 0:
				e.Kind = history.Arrived
			case engine.Every:
				e.Kind = history.Unclear
			}
			record.Add(key, e)
		}
		return nil
	}, cycle, table)
	if err != nil {
		return err
	}
	return l.SaveEdits(cycle, table, &record)
}

// forgetUpTo records that anything may have happened to any table up to a cycle.
func forgetUpTo(l Ledger, horizon uint64) error {
	p, err := l.Plan()
	if err != nil || p == nil || horizon == 0 {
		return err
	}
	var anything history.Forgotten
	anything.Add(horizon, engine.Every, true)
	for _, t := range p.Tables {
		if err := l.saveForgotten(t.ID, &anything); err != nil {
			return err
		}
	}
	return nil
}

// NextFile returns the cycle of the oldest file that waits for an incarnation, or 0.
func (l Ledger) NextFile(i *Incarnation) (uint64, error) {
	cycle, err := l.integer("SELECT min(cycle) FROM satchel_files WHERE node = ? AND incarnation = ?", i.Node, int64(i.ID))
	return uint64(cycle), err
}
