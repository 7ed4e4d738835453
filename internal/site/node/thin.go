package node

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/delta"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/disk"
	"github.com/satchel/satchel/txfile"
)

// thinCopies is the folder beside a node's database that has thin copies of its files. A thin copy has the
// file's name and transactions, but patches in place of large values, and is offered in the file's place.
// Nothing depends on the folder: without its copy, a file goes whole from the database.
type thinCopies struct{ node *Node }

func (t thinCopies) folder() string { return t.node.path + "-thin" }

// pathOf returns where the copy of a file is, if there is one.
func (t thinCopies) pathOf(file txfile.Position) string {
	return filepath.Join(t.folder(), path.Base(mailbox.Name(t.node.state.Address, file)))
}

// add makes the thin copy of the file with that header and those transactions. A failure is only worth a warning.
func (t thinCopies) add(header txfile.Header, txs []store.Tx, oversized map[txfile.TxNumber]bool) {
	if slices.ContainsFunc(txs, func(tx store.Tx) bool { return oversized[tx.Number] }) {
		return
	}
	if err := t.write(header, txs); err != nil {
		t.node.warn(fmt.Errorf("large values go to the hub whole: %w", err))
		_ = os.Remove(t.pathOf(header.Position)) // what is left of it fails its check before it is offered
	}
}

func (t thinCopies) write(header txfile.Header, txs []store.Tx) error {
	n := t.node
	var up protocol.Up
	if err := protocol.Decode(header.Control, &up); err != nil {
		return err
	}
	up.Thin = true
	header.Control = protocol.Encode(up)
	if err := disk.Mkdir(t.folder(), n.path); err != nil {
		return err
	}
	file, err := disk.Create(t.pathOf(header.Position), n.path)
	if err != nil {
		return err
	}
	defer file.Close()
	sealer, err := txfile.Seal(file, n.state.key(), header)
	if err != nil {
		return err
	}
	encoder := txfile.NewTightEncoder(sealer)
	writePatched := func(c txfile.Change) error { return encoder.Write(delta.PatchUpload(c)) }
	for _, tx := range txs {
		if err := n.packTx(writePatched, tx, false); err != nil {
			return err
		}
	}
	if err := encoder.Flush(); err != nil {
		return err
	}
	return sealer.Close()
}

// size returns the size of a file's copy, or 0 if there is no copy that is authentic to its end.
func (t thinCopies) size(file txfile.Position) (size int64) {
	key := t.node.state.key()
	err := withFile(t.pathOf(file), func(content io.Reader) error {
		_, body, err := txfile.Open(content, func(txfile.Address) (txfile.Key, error) { return key, nil })
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, body)
		return err
	})
	if err != nil {
		return 0
	}
	info, err := os.Stat(t.pathOf(file))
	if err != nil {
		return 0
	}
	return info.Size()
}

// opener returns what reads a file's copy from an offset on.
func (t thinCopies) opener(file txfile.Position) func(offset int64) (io.ReadCloser, error) {
	copyPath := t.pathOf(file)
	return func(offset int64) (io.ReadCloser, error) {
		content, err := os.Open(copyPath)
		if err != nil {
			return nil, err
		}
		if _, err := content.Seek(offset, io.SeekStart); err != nil {
			return nil, errors.Join(err, content.Close())
		}
		return content, nil
	}
}

// giveUpIfAsked removes all copies if a download wants one of them whole, since later patches are likely to
// build on the same values. It reports whether it has.
func (t thinCopies) giveUpIfAsked(d *download) (bool, error) {
	wanted := d.control.WantsWhole
	if wanted.Number == 0 {
		return false, nil
	}
	_, err := os.Stat(t.pathOf(wanted))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return true, os.RemoveAll(t.folder())
}

// removeUnneeded removes the copies of all but the files that the hub lacks, and then the folder if it is empty.
func (t thinCopies) removeUnneeded() error {
	entries, err := os.ReadDir(t.folder())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	files, err := t.node.db.Files(t.node.state.Acked)
	if err != nil {
		return err
	}
	kept := map[string]bool{}
	for _, file := range files {
		kept[t.pathOf(file.Position)] = true
	}
	var failures []error
	isEmpty := true
	for _, entry := range entries {
		if copyPath := filepath.Join(t.folder(), entry.Name()); kept[copyPath] {
			isEmpty = false
		} else {
			failures = append(failures, os.Remove(copyPath))
		}
	}
	if isEmpty {
		failures = append(failures, os.Remove(t.folder()))
	}
	return errors.Join(failures...)
}
