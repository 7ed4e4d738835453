package nodedb

import (
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// hubLog implements store.HubLog.
type hubLog struct {
	d *DB
	// ends has the last entry that each log had before post-comms, by the log's name.
	ends map[string]int64
}

// OpenHubLog implements store.Below.
func (d *DB) OpenHubLog() (store.HubLog, error) {
	_, isBranch, err := d.lookup("table", "satchel_writer")
	if err != nil || !isBranch {
		return nil, err
	}
	const sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB ?"
	logs, err := d.conn.Rows(sql, sqlite.HubLogPrefix+"[0-9]*")
	if err != nil {
		return nil, err
	}
	l := &hubLog{d: d, ends: map[string]int64{}}
	for _, row := range logs {
		name := text(row[0])
		l.ends[name], err = d.conn.Int("SELECT max(id) FROM " + sqlite.Quote(name))
		if err != nil {
			return nil, err
		}
	}
	return l, l.attribute(sqlite.WriterAbove)
}

func (l *hubLog) attribute(writer int64) error {
	return l.d.exec("INSERT OR REPLACE INTO satchel_writer VALUES (1, ?)", writer)
}

// Close implements store.HubLog.
func (l *hubLog) Close() error { return l.attribute(0) }

// Rewrite implements store.HubLog.
func (l *hubLog) Rewrite(t *schema.Table, net map[schema.Row]store.NetChange) error {
	log := sqlite.HubLogName(t.ID)
	end, exists := l.ends[log]
	if !exists { // the branch does not pass this table on
		return nil
	}
	sql := "SELECT id, op"
	for _, column := range t.Key {
		sql += ", " + sqlite.HubLogColumn(t.Columns[column].ID)
	}
	seen := map[schema.Row]bool{}
	return l.d.scanInBatches(sql+" FROM "+log+" WHERE id > ? ORDER BY id", func(entry []any) error {
		id, op, row := entry[0], txfile.Op(integer(entry[1])), t.Row(entry[2:])
		change, known := net[row]
		switch {
		case !known, change.Replaced && op != txfile.Insert:
			return nil
		case change.Replaced:
			return l.d.exec("UPDATE "+log+" SET mask = ? WHERE id = ?", sqlite.MarkKeyChosen, id)
		case len(change.Columns) == 0 || seen[row]:
			return l.d.exec("DELETE FROM "+log+" WHERE id = ?", id)
		}
		// The first entry has the values that the row had before post-comms.
		seen[row] = true
		mask := listColumns(change.Columns)
		return l.d.exec("UPDATE "+log+" SET op = ?, mask = ? WHERE id = ?", txfile.Update, mask, id)
	}, end)
}

func listColumns(columns []txfile.ColumnID) string {
	var list strings.Builder
	for _, id := range columns {
		list.WriteString(sqlite.ListedColumn(id))
	}
	return list.String()
}
