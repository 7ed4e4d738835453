package ledger

import (
	"cmp"
	"io"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// File is a sealed file that waits for its acknowledgement.
type File struct {
	Name     string
	Position txfile.Position
	// Since is the first cycle whose changes the file has. 0 stands for the cycle of Position.
	Since txfile.Cycle
	// Notice is the id of the node's last notice at the time.
	Notice   int64
	Content  []byte
	Segments []string
}

// FileStore holds the hub's files and segments until their nodes acknowledge them. The table satchel_litter
// lists the garbage: names that may have to be deleted from the mailbox.
type FileStore struct{ db engine.Ledger }

// Save stores a file for an incarnation.
func (s FileStore) Save(i *Incarnation, f File) error {
	for _, segment := range f.Segments {
		const sql = "INSERT INTO satchel_segment_uses (file, segment) VALUES (?, ?)"
		if err := s.db.ExecQueued(sql, f.Name, segment); err != nil {
			return err
		}
	}
	const sql = "INSERT INTO satchel_files (node, incarnation, cycle, id, name, notice, delivered, content, since) " +
		"VALUES (?, ?, ?, ?, ?, ?, 0, ?, ?)"
	since := cmp.Or(f.Since, f.Position.Cycle())
	return s.db.ExecQueued(sql,
		i.Node, int64(i.ID), f.Position.Number, f.Position.ID, f.Name, f.Notice, f.Content, since)
}

// SaveUpgrade stores the file of protocol.UpgradeCycle, unless the incarnation has one.
func (s FileStore) SaveUpgrade(i *Incarnation, f File) error {
	return s.db.ExecQueued(`INSERT INTO satchel_files
		(node, incarnation, cycle, id, name, notice, delivered, content, since)
		VALUES (?, ?, ?, ?, ?, 0, 0, ?, ?) ON CONFLICT DO NOTHING`,
		i.Node, int64(i.ID), f.Position.Number, f.Position.ID, f.Name, f.Content, f.Position.Number)
}

// DropUpgrade deletes an incarnation's file of protocol.UpgradeCycle, and lists it as garbage.
func (s FileStore) DropUpgrade(i *Incarnation) error {
	return s.drop("node = ? AND incarnation = ? AND cycle = ?", i.Node, int64(i.ID), int64(protocol.UpgradeCycle))
}

// Sent reports whether a file at that position waits for the incarnation, and returns the id of the file's last
// notice.
func (s FileStore) Sent(i *Incarnation, p txfile.Position) (sent bool, notice int64, err error) {
	err = s.db.Query("SELECT notice FROM satchel_files WHERE node = ? AND incarnation = ? AND cycle = ? AND id = ?",
		func(row []any) error {
			sent = true
			notice = row[0].(int64)
			return nil
		}, i.Node, int64(i.ID), p.Number, p.ID)
	return sent, notice, err
}

// DropThrough deletes an incarnation's files up to a cycle, and lists them as garbage.
func (s FileStore) DropThrough(i *Incarnation, through txfile.Cycle) error {
	return s.drop("node = ? AND incarnation = ? AND cycle <= ?", i.Node, int64(i.ID), through)
}

// drop deletes the files that a condition selects, and lists them and their segments as garbage.
func (s FileStore) drop(where string, args ...any) error {
	files := "SELECT name FROM satchel_files WHERE " + where
	segmentUses := "satchel_segment_uses WHERE file IN (" + files + ")"
	for _, sql := range []string{
		"INSERT INTO satchel_litter (name) " + files,
		"INSERT INTO satchel_litter (name) SELECT DISTINCT segment FROM " + segmentUses,
		"DELETE FROM " + segmentUses,
		"DELETE FROM satchel_files WHERE " + where,
	} {
		if err := s.db.ExecQueued(sql, args...); err != nil {
			return err
		}
	}
	return nil
}

// WaitingFile is a file that has not been acknowledged.
type WaitingFile struct {
	Node        engine.NodeID
	Incarnation txfile.Incarnation
	// The file has the changes of the cycles from Since to Cycle.
	Since, Cycle txfile.Cycle
	Name         string
	Size         int64
	// Paused is set while the node's exchange is stopped.
	Paused bool
}

// Undelivered lists the files that have never been put in the mailbox.
func (s FileStore) Undelivered() ([]WaitingFile, error) { return s.waiting("delivered = 0") }

// WaitingFor lists the files of a node.
func (s FileStore) WaitingFor(node engine.NodeID) ([]WaitingFile, error) {
	return s.waiting("node = ?", node)
}

// WaitingThrough lists the waiting files that have changes of the given cycle or an earlier one.
func (s FileStore) WaitingThrough(cycle txfile.Cycle) ([]WaitingFile, error) {
	return s.waiting("since <= ?", cycle)
}

// Lag is the count and the bytes of the files that wait for an incarnation.
type Lag struct {
	Node        engine.NodeID
	Incarnation txfile.Incarnation
	Files       int
	Bytes       int64
}

// Lags returns the Lag of each incarnation that has any.
func (s FileStore) Lags() (lags []Lag, err error) {
	const sql = `SELECT node, incarnation, count(*), sum(length(content)) FROM satchel_files WHERE cycle < ?
		GROUP BY node, incarnation`
	err = s.db.Query(sql, func(row []any) error {
		lags = append(lags, Lag{
			Node:        engine.NodeID(row[0].(int64)),
			Incarnation: txfile.Incarnation(row[1].(int64)),
			Files:       int(row[2].(int64)),
			Bytes:       row[3].(int64),
		})
		return nil
	}, int64(protocol.UpgradeCycle))
	return lags, err
}

func (s FileStore) waiting(where string, args ...any) (files []WaitingFile, err error) {
	err = s.db.Query(`SELECT node, incarnation, cycle, f.name, length(content), n.state, since
		FROM satchel_files f CROSS JOIN satchel_nodes n WHERE n.id = f.node AND `+where, func(row []any) error {
		files = append(files, WaitingFile{
			Node:        engine.NodeID(row[0].(int64)),
			Incarnation: txfile.Incarnation(row[1].(int64)),
			Since:       txfile.Cycle(row[6].(int64)),
			Cycle:       txfile.Cycle(row[2].(int64)),
			Name:        row[3].(string),
			Size:        row[4].(int64),
			Paused:      row[5] == Paused,
		})
		return nil
	}, args...)
	return files, err
}

// Content returns the content of a waiting file.
func (s FileStore) Content(w WaitingFile) (content []byte, err error) {
	err = s.db.Query("SELECT content FROM satchel_files WHERE node = ? AND incarnation = ? AND cycle = ?",
		func(row []any) error {
			content = row[0].([]byte)
			return nil
		}, w.Node, int64(w.Incarnation), w.Cycle)
	return content, err
}

// Contents returns the contents of some waiting files, by name. It may return others of the same nodes and cycles.
func (s FileStore) Contents(files []WaitingFile) (map[string][]byte, error) {
	nodesOf := map[txfile.Cycle][]engine.NodeID{}
	for _, f := range files {
		nodesOf[f.Cycle] = append(nodesOf[f.Cycle], f.Node)
	}
	contents := map[string][]byte{}
	read := func(sql string, args []any) error {
		return s.db.Query(sql, func(row []any) error {
			contents[row[0].(string)] = row[1].([]byte)
			return nil
		}, args...)
	}
	for cycle, nodes := range nodesOf {
		const sql = "SELECT name, content FROM satchel_files WHERE cycle = ? AND node IN (%s)"
		if err := inChunks(nodes, sql, read, cycle); err != nil {
			return nil, err
		}
	}
	return contents, nil
}

// SegmentNames returns the names of the segments of some waiting files, by the file's name. No file may come twice.
func (s FileStore) SegmentNames(files []WaitingFile) (map[string][]string, error) {
	names := make([]string, len(files))
	for n, f := range files {
		names[n] = f.Name
	}
	segments := map[string][]string{}
	const sql = "SELECT file, segment FROM satchel_segment_uses WHERE file IN (%s)"
	err := inChunks(names, sql, func(sql string, args []any) error {
		return s.db.Query(sql, func(row []any) error {
			file := row[0].(string)
			segments[file] = append(segments[file], row[1].(string))
			return nil
		}, args...)
	})
	return segments, err
}

// MarkDelivered records that every file has been put in the mailbox, except the files of paused nodes.
func (s FileStore) MarkDelivered() error {
	return s.db.ExecQueued(`UPDATE satchel_files SET delivered = 1 WHERE delivered = 0
		AND (SELECT state FROM satchel_nodes n WHERE n.id = satchel_files.node) <> 'paused'`)
}

// MarkUndelivered takes MarkDelivered back for one file.
func (s FileStore) MarkUndelivered(w WaitingFile) error {
	return s.db.ExecQueued("UPDATE satchel_files SET delivered = 0 WHERE node = ? AND incarnation = ? AND cycle = ?",
		w.Node, int64(w.Incarnation), w.Cycle)
}

// SaveSegmentPart stores a piece of a segment. The segment is garbage until a file uses it.
func (s FileStore) SaveSegmentPart(name string, part int, content []byte) error {
	if part == 0 {
		if err := s.db.ExecQueued("INSERT INTO satchel_litter (name) VALUES (?)", name); err != nil {
			return err
		}
	}
	return s.db.ExecQueued("INSERT INTO satchel_segments (name, part, content) VALUES (?, ?, ?)", name, part, content)
}

// SegmentSize returns the size of a segment, or 0 if there is none.
func (s FileStore) SegmentSize(name string) (int64, error) {
	return queryInt(s.db, "SELECT sum(length(content)) FROM satchel_segments WHERE name = ?", name)
}

// Segment reads a segment.
func (s FileStore) Segment(name string) io.Reader {
	return &partReader{db: s.db, sql: "SELECT content FROM satchel_segments WHERE name = ? AND part = ?", owner: name}
}

// Garbage lists the files and segments that nothing needs any more, and reports whether ClearGarbage has anything
// to do.
func (s FileStore) Garbage() (names []string, pending bool, err error) {
	count, err := queryInt(s.db, "SELECT count(*) FROM satchel_litter")
	if err != nil {
		return nil, false, err
	}
	if count == 0 {
		return nil, false, nil
	}
	names, err = queryTexts(s.db, `SELECT DISTINCT name FROM satchel_litter
		WHERE NOT EXISTS (SELECT 1 FROM satchel_segment_uses WHERE segment = name)`)
	return names, true, err
}

// ClearGarbage forgets the names that Garbage listed, once they have left the mailbox.
func (s FileStore) ClearGarbage(names []string) error {
	err := execInChunks(s.db, names, "DELETE FROM satchel_segments WHERE name IN (%s)")
	if err != nil {
		return err
	}
	return s.db.ExecQueued("DELETE FROM satchel_litter")
}

// OldestCycle returns the first cycle whose changes wait for any incarnation, or 0.
func (s FileStore) OldestCycle() (txfile.Cycle, error) {
	cycle, err := queryInt(s.db, `SELECT min(cycle) FROM (SELECT min(since) AS cycle FROM satchel_files
		UNION ALL SELECT min(cycle) FROM satchel_deferred) oldest`)
	return txfile.Cycle(cycle), err
}

// OldestCycleFor returns the first cycle whose changes wait in a file for an incarnation, or 0.
func (s FileStore) OldestCycleFor(i *Incarnation) (txfile.Cycle, error) {
	const sql = "SELECT min(since + 0) FROM satchel_files WHERE node = ? AND incarnation = ?"
	cycle, err := queryInt(s.db, sql, i.Node, int64(i.ID))
	return txfile.Cycle(cycle), err
}
