package nodedb

import (
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
)

// evictionsSQL selects the notes of one table whose rows were really deleted. The innermost query
// lists the log's evidence about each key: whether the key was free at that moment. An update that
// keeps its key is no evidence, since a nested one may be logged ahead of the insert that made its row.
const evictionsSQL = `
		SELECT id FROM (
		  SELECT *, lead(free) OVER (PARTITION BY $keys ORDER BY id) AS next FROM (
		    SELECT id, what, what = $inserted AS free, $before FROM satchel_log
		    WHERE id > ?1 AND what BETWEEN $inserted AND $notedByUpdate AND NOT (what = $updated AND $kept)
		    UNION ALL
		    SELECT id, what, 1, $after FROM satchel_log
		    WHERE id > ?1 AND what = $updated AND NOT ($kept))) AS evidence
		WHERE what >= $notedByInsert AND coalesce(next, NOT EXISTS (SELECT 1 FROM main.$table AS t WHERE $held))`

// resolveNotes finds the notes of rows that were really deleted. After such a note, either the next
// row of the log with that key shows that the key was free, or there is none and the table lacks the key.
func (c *cutter) resolveNotes(l *logLayout) error {
	local, _, err := c.d.LocalTable(l.table)
	if err != nil {
		return err
	}
	var before, after, keys, kept, held []string
	for i, column := range l.slotValues(local, "t")[:l.identity] {
		collate := " COLLATE BINARY"
		if i < l.keys && l.table.Columns[l.slots[i]].Collation != "" {
			collate = " COLLATE " + sqlite.Quote(l.table.Columns[l.slots[i]].Collation)
		}
		before = append(before, fmt.Sprintf("v%d AS k%[1]d", i))
		after = append(after, fmt.Sprintf("v%d", len(l.slots)+i))
		keys = append(keys, fmt.Sprintf("k%d%s", i, collate))
		kept = append(kept, fmt.Sprintf("v%d IS %s%s", i, after[i], collate))
		held = append(held, fmt.Sprintf("%s IS evidence.%s", column, keys[i]))
	}
	sql := strings.NewReplacer(
		"$before", strings.Join(before, ", "),
		"$after", strings.Join(after, ", "),
		"$keys", strings.Join(keys, ", "),
		"$kept", strings.Join(kept, " AND "),
		"$held", strings.Join(held, " AND "),
		"$table", sqlite.Quote(l.table.Name),
		"$inserted", fmt.Sprint(l.whatOf(inserted)),
		"$updated", fmt.Sprint(l.whatOf(updated)),
		"$notedByInsert", fmt.Sprint(l.whatOf(notedByInsert)),
		"$notedByUpdate", fmt.Sprint(l.whatOf(notedByUpdate)),
	).Replace(evictionsSQL)
	return c.d.conn.Query(sql, func(row []any) error {
		c.evicted[integer(row[0])] = true
		return nil
	}, c.previous.Row)
}
