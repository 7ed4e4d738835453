package ledger

import (
	"bytes"
	"io"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// File is a sealed file that waits for its acknowledgement.
type File struct {
	Name     string
	Position txfile.Position
	// Notice is the id of the node's last notice at the time.
	Notice   int64
	Content  []byte
	Segments []string
}

// SaveFile stores a file for an incarnation.
func (l Ledger) SaveFile(i *Incarnation, f File) error {
	for _, segment := range f.Segments {
		if err := l.Tx.Post("INSERT INTO satchel_segment_uses (file, segment) VALUES (?, ?)", f.Name, segment); err != nil {
			return err
		}
	}
	return l.Tx.Post("INSERT INTO satchel_files (node, incarnation, cycle, id, name, notice, delivered, content) VALUES (?, ?, ?, ?, ?, ?, 0, ?)",
		i.Node, int64(i.ID), f.Position.Number, f.Position.ID, f.Name, f.Notice, f.Content)
}

// SaveUpgradeFile stores the file of protocol.UpgradeCycle, unless the incarnation has one.
func (l Ledger) SaveUpgradeFile(i *Incarnation, f File) error {
	return l.Tx.Post(`INSERT INTO satchel_files (node, incarnation, cycle, id, name, notice, delivered, content)
		VALUES (?, ?, ?, ?, ?, 0, 0, ?) ON CONFLICT DO NOTHING`,
		i.Node, int64(i.ID), f.Position.Number, f.Position.ID, f.Name, f.Content)
}

// DropUpgradeFile forgets an incarnation's file of protocol.UpgradeCycle. It becomes litter.
func (l Ledger) DropUpgradeFile(i *Incarnation) error {
	return l.dropFiles("node = ? AND incarnation = ? AND cycle = ?", i.Node, int64(i.ID), int64(protocol.UpgradeCycle))
}

// Sent reports whether a file at that position waits for the incarnation, and
// the last notice in it.
func (l Ledger) Sent(i *Incarnation, p txfile.Position) (sent bool, notice int64, err error) {
	err = l.Tx.Query("SELECT notice FROM satchel_files WHERE node = ? AND incarnation = ? AND cycle = ? AND id = ?",
		func(row []any) error {
			sent, notice = true, row[0].(int64)
			return nil
		}, i.Node, int64(i.ID), p.Number, p.ID)
	return sent, notice, err
}

// DropFiles forgets an incarnation's files up to a cycle. They become litter.
func (l Ledger) DropFiles(i *Incarnation, through uint64) error {
	return l.dropFiles("node = ? AND incarnation = ? AND cycle <= ?", i.Node, int64(i.ID), through)
}

func (l Ledger) dropFiles(where string, args ...any) error {
	files := "SELECT name FROM satchel_files WHERE " + where
	for _, sql := range []string{
		"INSERT INTO satchel_litter (name) " + files,
		"INSERT INTO satchel_litter (name) SELECT DISTINCT segment FROM satchel_segment_uses WHERE file IN (" + files + ")",
		"DELETE FROM satchel_segment_uses WHERE file IN (" + files + ")",
		"DELETE FROM satchel_files WHERE " + where,
	} {
		if err := l.Tx.Post(sql, args...); err != nil {
			return err
		}
	}
	return nil
}

// Waiting is a file that has not been acknowledged.
type Waiting struct {
	Node        int64
	Incarnation txfile.Incarnation
	Cycle       uint64
	Name        string
	Size        int64
	// Paused is set while the node's exchange is stopped.
	Paused bool
}

// Undelivered lists the files that have never been put in the mailbox.
func (l Ledger) Undelivered() ([]Waiting, error) { return l.waiting("delivered = 0") }

// WaitingFor lists the files of a node.
func (l Ledger) WaitingFor(node int64) ([]Waiting, error) { return l.waiting("node = ?", node) }

// WaitingSince lists the files of cycles up to the given one.
func (l Ledger) WaitingSince(cycle uint64) ([]Waiting, error) { return l.waiting("cycle <= ?", cycle) }

func (l Ledger) waiting(where string, args ...any) (files []Waiting, err error) {
	err = l.Tx.Query(`SELECT node, incarnation, cycle, f.name, length(content), n.state
		FROM satchel_files f CROSS JOIN satchel_nodes n WHERE n.id = f.node AND `+where, func(row []any) error {
		files = append(files, Waiting{
			row[0].(int64), txfile.Incarnation(row[1].(int64)), uint64(row[2].(int64)), row[3].(string), row[4].(int64), row[5] == Paused,
		})
		return nil
	}, args...)
	return files, err
}

// File returns the content of a waiting file, and the names of its segments.
func (l Ledger) File(w Waiting) (content []byte, segments []string, err error) {
	content, err = l.ContentOf(w)
	if err != nil {
		return nil, nil, err
	}
	segments, err = l.SegmentsOf(w)
	return content, segments, err
}

// ContentOf returns that of a waiting file.
func (l Ledger) ContentOf(w Waiting) (content []byte, err error) {
	err = l.Tx.Query("SELECT content FROM satchel_files WHERE node = ? AND incarnation = ? AND cycle = ?",
		func(row []any) error {
			content = row[0].([]byte)
			return nil
		}, w.Node, int64(w.Incarnation), w.Cycle)
	return content, err
}

// SegmentsOf returns the names of a waiting file's segments.
func (l Ledger) SegmentsOf(w Waiting) ([]string, error) {
	return l.texts("SELECT segment FROM satchel_segment_uses WHERE file = ?", w.Name)
}

// MarkDelivered records that every file has been put in the mailbox, but for
// those of paused nodes.
func (l Ledger) MarkDelivered() error {
	return l.Tx.Post(`UPDATE satchel_files SET delivered = 1 WHERE delivered = 0
		AND (SELECT state FROM satchel_nodes n WHERE n.id = satchel_files.node) <> 'paused'`)
}

// MarkUndelivered takes MarkDelivered back for one file.
func (l Ledger) MarkUndelivered(w Waiting) error {
	return l.Tx.Post("UPDATE satchel_files SET delivered = 0 WHERE node = ? AND incarnation = ? AND cycle = ?",
		w.Node, int64(w.Incarnation), w.Cycle)
}

// SaveSegmentPart stores a piece of a segment. The segment is litter until a
// file uses it.
func (l Ledger) SaveSegmentPart(name string, part int, content []byte) error {
	if part == 0 {
		if err := l.Tx.Post("INSERT INTO satchel_litter (name) VALUES (?)", name); err != nil {
			return err
		}
	}
	return l.Tx.Post("INSERT INTO satchel_segments (name, part, content) VALUES (?, ?, ?)", name, part, content)
}

// SegmentSize returns the size of a segment, or 0 if there is none.
func (l Ledger) SegmentSize(name string) (int64, error) {
	return l.integer("SELECT sum(length(content)) FROM satchel_segments WHERE name = ?", name)
}

// Segment reads a segment.
func (l Ledger) Segment(name string) io.Reader {
	return &parts{ledger: l, sql: "SELECT content FROM satchel_segments WHERE name = ? AND part = ?", owner: name}
}

// Litter lists the files and segments that nothing needs any more, and reports
// whether ClearLitter has anything to do.
func (l Ledger) Litter() (names []string, some bool, err error) {
	count, err := l.integer("SELECT count(*) FROM satchel_litter")
	if err != nil || count == 0 {
		return nil, false, err
	}
	names, err = l.texts(`SELECT DISTINCT name FROM satchel_litter
		WHERE NOT EXISTS (SELECT 1 FROM satchel_segment_uses WHERE segment = name)`)
	return names, true, err
}

// ClearLitter forgets what Litter listed, once it has left the mailbox.
func (l Ledger) ClearLitter(names []string) error {
	err := inChunks(names, "DELETE FROM satchel_segments WHERE name IN (%s)", func(sql string, args []any) error { return l.Tx.Post(sql, args...) })
	if err != nil {
		return err
	}
	return l.Tx.Post("DELETE FROM satchel_litter")
}

// parts reads content that is stored in numbered rows, a row at a time.
type parts struct {
	ledger Ledger
	sql    string
	owner  any
	next   int
	rest   bytes.Reader
}

func (p *parts) Read(buffer []byte) (int, error) {
	if p.rest.Len() == 0 {
		err := p.ledger.Tx.Query(p.sql, func(row []any) error {
			p.rest.Reset(row[0].([]byte))
			return nil
		}, p.owner, p.next)
		if err != nil {
			return 0, err
		}
		p.next++
	}
	return p.rest.Read(buffer)
}

// OldestFile returns the cycle of the oldest file that waits for any incarnation, or 0.
func (l Ledger) OldestFile() (uint64, error) {
	cycle, err := l.integer("SELECT min(cycle) FROM satchel_files")
	return uint64(cycle), err
}
