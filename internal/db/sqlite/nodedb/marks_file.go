package nodedb

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/disk"
	"github.com/satchel/satchel/txfile"
)

// A reader sees only whole commits, so the last row that it finds in the log is the last of a
// commit. A mark records that row in a file beside the database, since any write to the database
// itself would fail the application's deferred transactions.
//
// The file has a line for each mark. A line names its row by three numbers, one of them random,
// so a line that is stale, damaged or from another database matches no row. Marks stay for a
// while after their Cut: a backup that is restored in place is then cut as before.

func (d *DB) databasePath() string { return d.conn.Raw().GetFilename("main") }

// MarksFile returns the path of the file that holds the marks.
func (d *DB) MarksFile() string { return d.databasePath() + "-marks" }

// Mark has Cut end a transaction at end, which was read outside any write transaction. unseen,
// unless it is 0, bounds the time in which everything since the previous mark was committed.
func (d *DB) Mark(end store.LogEnd, unseen time.Duration) error {
	catalog, err := d.conn.Int("SELECT " + catalogMark)
	if err != nil {
		return err
	}
	file, err := disk.Open(d.MarksFile(), d.databasePath(), os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return err
	}
	// The line break comes first, so that a line which was cut short spoils no other.
	_, err = fmt.Fprintf(file, "\n%x %x %x %x %x;", end.Tx, end.Row, end.Tag, int64(unseen), catalog)
	return errors.Join(err, file.Close())
}

// mark is what Mark has recorded of a row of the log.
type mark struct {
	unseen time.Duration
	// catalog is the catalogMark of that time.
	catalog int64
}

// readMarks returns the marks in the log that follows a transaction.
func (d *DB) readMarks(tx txfile.TxNumber) map[store.LogEnd]mark {
	content, _ := os.ReadFile(d.MarksFile()) // without them, commits only travel together
	marks := map[store.LogEnd]mark{}
	prefix := fmt.Appendf(nil, "%x ", tx)
	for line := range bytes.Lines(content) {
		rest, current := bytes.CutPrefix(line, prefix)
		if !current {
			continue
		}
		end := store.LogEnd{Tx: tx}
		var m mark
		_, err := fmt.Sscanf(string(rest), "%x %x %x %x;", &end.Row, &end.Tag, &m.unseen, &m.catalog)
		if _, known := marks[end]; err == nil && !known {
			marks[end] = m
		}
	}
	return marks
}

// maxMarksFile is the size from which TrimMarks drops the older marks.
const maxMarksFile = 1 << 20

// TrimMarks keeps the file of marks small. It follows the commit of a Cut.
func (d *DB) TrimMarks() error {
	info, err := os.Stat(d.MarksFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if info.Size() < maxMarksFile {
		return nil
	}
	content, err := os.ReadFile(d.MarksFile())
	if err != nil {
		return err
	}
	return disk.Overwrite(d.MarksFile(), d.databasePath(), content[max(len(content)-maxMarksFile/2, 0):])
}
