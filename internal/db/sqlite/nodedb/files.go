package nodedb

import (
	"time"

	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// partID returns the key in satchel_file_parts of a file's part.
func partID(file uint64, part int64) int64 {
	const partBits = 20
	return int64(file)<<partBits + part
}

// AddFilePart implements store.Files.
func (d *DB) AddFilePart(file uint64, part int64, content []byte) error {
	return d.exec("INSERT INTO satchel_file_parts (part, content) VALUES (?, ?)", partID(file, part), content)
}

// AddFile implements store.Files.
func (d *DB) AddFile(f store.File, packed time.Time) error {
	return d.exec("INSERT INTO satchel_files (number, id, size, packed) VALUES (?, ?, ?, ?)",
		f.Position.Number, f.Position.ID, f.Size, packed.UnixMilli())
}

// DropPartsFrom implements store.Files.
func (d *DB) DropPartsFrom(file uint64, part int64) error {
	return d.exec("DELETE FROM satchel_file_parts WHERE part >= ?", partID(file, part))
}

// DropFile implements store.Files.
func (d *DB) DropFile(file uint64) error {
	if err := d.exec("DELETE FROM satchel_files WHERE number = ?", file); err != nil {
		return err
	}
	return d.exec("DELETE FROM satchel_file_parts WHERE part >= ? AND part < ?", partID(file, 0), partID(file+1, 0))
}

// DropAllFiles implements store.Files.
func (d *DB) DropAllFiles() error {
	return d.conn.Script("DELETE FROM satchel_files; DELETE FROM satchel_file_parts")
}

// Files implements store.Files.
func (d *DB) Files(after uint64) (files []store.File, err error) {
	const sql = "SELECT number, id, size FROM satchel_files WHERE number > ? ORDER BY number"
	err = d.conn.Query(sql, func(row []any) error {
		at := txfile.Position{Number: uint64(row[0].(int64)), ID: uint32(row[1].(int64))}
		files = append(files, store.File{Position: at, Size: row[2].(int64)})
		return nil
	}, after)
	return files, err
}

// FilePart implements store.Files.
func (d *DB) FilePart(file uint64, part int64) ([]byte, error) {
	row, err := d.conn.Row("SELECT content FROM satchel_file_parts WHERE part = ?", partID(file, part))
	if err != nil {
		return nil, err
	}
	if row == nil {
		return nil, nil
	}
	content, _ := row[0].([]byte)
	return content, nil
}

// HasFile implements store.Files.
func (d *DB) HasFile(at txfile.Position) (bool, error) {
	return d.exists("SELECT 1 FROM satchel_files WHERE number = ? AND id = ?", at.Number, at.ID)
}

// OldestFile implements store.Files.
func (d *DB) OldestFile() (uint64, error) {
	number, err := d.conn.Int("SELECT min(number) FROM satchel_files")
	return uint64(number), err
}

// AcknowledgeFiles implements store.Files.
func (d *DB) AcknowledgeFiles(after, through uint64, cycle txfile.Cycle) error {
	return d.exec("UPDATE satchel_files SET acked = ? WHERE number > ? AND number <= ?", cycle, after, through)
}

// UnacknowledgeFiles implements store.Files.
func (d *DB) UnacknowledgeFiles(after uint64) error {
	return d.exec("UPDATE satchel_files SET acked = NULL WHERE number > ?", after)
}

// ExpireFiles implements store.Files.
func (d *DB) ExpireFiles(cycle txfile.Cycle, keep uint64) error {
	oldest, err := d.conn.Int(`SELECT number FROM satchel_files WHERE acked IS NULL OR acked > ? OR number >= ?
		ORDER BY number LIMIT 1`, cycle, keep)
	if err != nil {
		return err
	}
	if err := d.exec("DELETE FROM satchel_files WHERE number < ?", oldest); err != nil {
		return err
	}
	return d.exec("DELETE FROM satchel_file_parts WHERE part < ?", partID(uint64(oldest), 0))
}
