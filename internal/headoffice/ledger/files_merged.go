package ledger

import "github.com/satchel/satchel/txfile"

// This file has what merging does with the waiting files.

// From returns an incarnation's files from a cycle on, oldest first and without the names of their segments.
func (s FileStore) From(i *Incarnation, from txfile.Cycle) ([]File, error) {
	return s.read(i, "cycle >= ? ORDER BY cycle", from)
}

// Spanning returns an incarnation's merged file that has a cycle's changes and later ones, or nil.
func (s FileStore) Spanning(i *Incarnation, cycle txfile.Cycle) (*File, error) {
	files, err := s.read(i, "cycle > ? AND since + 0 <= ?", cycle, cycle)
	if len(files) == 0 {
		return nil, err
	}
	return &files[0], err
}

func (s FileStore) read(i *Incarnation, where string, args ...any) (files []File, err error) {
	const sql = "SELECT name, cycle, id, since, notice, content FROM satchel_files WHERE node = ? AND incarnation = ?"
	err = s.db.Query(sql+" AND "+where, func(row []any) error {
		files = append(files, File{
			Name:     row[0].(string),
			Position: txfile.Position{Number: uint64(row[1].(int64)), ID: uint32(row[2].(int64))},
			Since:    txfile.Cycle(row[3].(int64)),
			Notice:   row[4].(int64),
			Content:  row[5].([]byte),
		})
		return nil
	}, append([]any{i.Node, int64(i.ID)}, args...)...)
	return files, err
}

// Replace stores a file in the place of an incarnation's files from a cycle on, which become garbage.
func (s FileStore) Replace(i *Incarnation, from txfile.Cycle, f File) error {
	if err := s.drop("node = ? AND incarnation = ? AND cycle >= ?", i.Node, int64(i.ID), from); err != nil {
		return err
	}
	return s.Save(i, f)
}

// MarkAppliedThrough records that the node needs only the changes after a cycle, of a file that spans the cycle.
func (s FileStore) MarkAppliedThrough(i *Incarnation, cycle txfile.Cycle) error {
	const sql = "UPDATE satchel_files SET since = ? WHERE node = ? AND incarnation = ? AND cycle > ? AND since + 0 <= ?"
	return s.db.ExecQueued(sql, cycle+1, i.Node, int64(i.ID), cycle, cycle)
}
