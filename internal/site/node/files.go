package node

import (
	"context"
	"io"

	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// The node keeps the files that it has packed in its database, in parts, a few of which share a commit.
const (
	partSize       = 1 << 20
	partsPerCommit = 8
)

// storeFile keeps a file in the database, in short transactions. The file exists
// from the last of them, which also runs done.
func (n *Node) storeFile(ctx context.Context, at txfile.Position, file *spool.Spool, done func()) error {
	for part := int64(0); part*partSize < file.Size(); part += partsPerCommit {
		err := n.update(ctx, "node pack", func() error {
			if err := n.db.DropPartsFrom(at.Number, part); err != nil {
				return err
			}
			whole, err := n.storeParts(at, file, part, part+partsPerCommit)
			if err != nil {
				return err
			}
			if whole {
				done()
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// storeParts stores a file's parts in [from, to). With the last part, it records the file itself, and reports true.
func (n *Node) storeParts(at txfile.Position, file *spool.Spool, from, to int64) (whole bool, err error) {
	buffer := make([]byte, min(partSize, file.Size()))
	for part := from; part*partSize < file.Size(); part++ {
		if part == to {
			return false, nil
		}
		content := buffer[:min(partSize, file.Size()-part*partSize)]
		if _, err := io.ReadFull(file.Section(part*partSize, int64(len(content))), content); err != nil {
			return false, err
		}
		if err := n.db.AddFilePart(at.Number, part, content); err != nil {
			return false, err
		}
	}
	return true, n.db.AddFile(store.File{Position: at, Size: file.Size()}, n.now())
}

// storedFile reads one of the node's files, a part at a time.
type storedFile struct {
	files  store.Files
	number uint64
	offset int64
	rest   []byte
}

func (f *storedFile) Read(buffer []byte) (int, error) {
	if len(f.rest) == 0 {
		part, err := f.files.FilePart(f.number, f.offset/partSize)
		if err != nil {
			return 0, err
		}
		f.rest = part[min(f.offset%partSize, int64(len(part))):]
		if len(f.rest) == 0 {
			return 0, io.EOF
		}
	}
	count := copy(buffer, f.rest)
	f.rest = f.rest[count:]
	f.offset += int64(count)
	return count, nil
}
