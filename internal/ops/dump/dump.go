// Package dump reads a transaction file for people: with the names of its tables
// and columns, and with the segments that lie beside it.
package dump

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/node"
	"github.com/satchel/satchel/txfile"
)

// Keys opens the files of one hub, or of one node.
type Keys struct {
	// For returns the key of a file, or txfile.ErrForeign.
	For func(txfile.Address) (txfile.Key, error)
	// Schema names tables and columns, unless a file brings its own.
	Schema *schema.Node
}

// NodeKeys returns those of the node whose database is at path.
func NodeKeys(path string) (Keys, error) {
	n, err := node.Open(path, node.Options{})
	if err != nil {
		return Keys{}, err
	}
	defer n.Close()
	mine, key, names := n.Keys()
	return Keys{Schema: names, For: func(a txfile.Address) (txfile.Key, error) {
		if a.Hub != mine.Hub || a.Node != mine.Node || a.Incarnation>>32 != mine.Incarnation>>32 {
			return txfile.Key{}, txfile.ErrForeign
		}
		return key, nil
	}}, nil
}

// File is what a file says of itself. No key is in it.
type File struct {
	Path        string `json:"path"`
	Size        int64  `json:"bytes"`
	Node        string `json:"node"`
	Incarnation string `json:"incarnation"`
	// Direction is "up" or "down".
	Direction string `json:"direction"`
	// Number counts the node's files going up, and is the cycle going down. It is
	// 0 in a note, which only acknowledges.
	Number   uint64 `json:"number"`
	Previous uint64 `json:"previous"`
	Ack      uint64 `json:"acknowledges"`
	// Txs counts the node's transactions: going up, those before this file; going
	// down, those with a verdict.
	Txs      uint64          `json:"transactions_before"`
	Schema   uint32          `json:"schema"`
	Control  json.RawMessage `json:"control,omitempty"`
	Segments []Segment       `json:"segments,omitempty"`
	// Format is the version of the file's.
	Format int `json:"format"`
	// Transactions and Changes count what it and the segments found hold.
	Transactions int `json:"transactions"`
	Changes      int `json:"changes"`

	// Down is Control, read, in a file going down.
	Down protocol.Down `json:"-"`
}

// Segment is a shared file whose changes follow a File's own.
type Segment struct {
	Name string `json:"name"`
	Size int64  `json:"bytes"`
	// Path is empty if it was not found, and so not read.
	Path string `json:"path,omitempty"`
}

// Fault returns "damaged", "foreign" or "newer" if the error is about a file's
// content, and otherwise "".
func Fault(err error) string {
	switch {
	case errors.Is(err, txfile.ErrNewer):
		return "newer"
	case errors.Is(err, txfile.ErrForeign):
		return "foreign"
	case errors.Is(err, txfile.ErrDamaged):
		return "damaged"
	}
	return ""
}

// Read reads a whole file, and gives its records to each, which may be nil. What
// each has been given is proven only if Read succeeds.
func Read(name string, keys Keys, each func(Record)) (*File, error) {
	if filepath.Ext(name) == ".seg" {
		return nil, fmt.Errorf("%s is a segment, whose key is in the files that use it; name one of those, from the folder down/NODE", name)
	}
	content, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; name a .sat file in it", name)
	}
	f := &File{Path: name, Size: info.Size()}
	if err := f.read(content, keys, each); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return f, nil
}

func (f *File) read(content io.Reader, keys Keys, each func(Record)) error {
	h, body, err := txfile.Open(content, keys.For)
	if err != nil {
		return err
	}
	f.Node, f.Incarnation, f.Control = h.Node, fmt.Sprintf("%016x", uint64(h.Incarnation)), h.Control
	f.Format = h.Version
	f.Number, f.Previous, f.Ack, f.Txs, f.Schema = h.Position.Number, h.Previous.Number, h.Ack.Number, h.Txs, h.Schema
	if h.Direction == txfile.Up {
		f.Direction, err = "up", protocol.Decode(h.Control, &protocol.Up{})
	} else {
		f.Direction, err = "down", protocol.Decode(h.Control, &f.Down)
	}
	if f.Down.Schema != nil {
		keys.Schema = f.Down.Schema
	}
	if err == nil {
		err = f.stream(body, keys.Schema, each)
	}
	for i := 0; err == nil && i < len(h.Segments); i++ {
		err = f.segment(h.Segments[i], keys.Schema, each)
	}
	return err
}

// segment looks where a node's inbox, and then a mailbox, would have it.
func (f *File) segment(s txfile.Segment, names *schema.Node, each func(Record)) error {
	name, folder := mailbox.SegmentName(s), filepath.Dir(f.Path)
	found := Segment{Name: name, Size: s.Size}
	for _, place := range []string{filepath.Join(folder, path.Base(name)), filepath.Join(folder, "..", "..", name)} {
		content, err := os.Open(place)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		body, err := txfile.OpenSegment(content, s)
		if err == nil {
			err = f.stream(body, names, each)
		}
		content.Close()
		if err != nil {
			return fmt.Errorf("its segment %s: %w", place, err)
		}
		found.Path = place
		break
	}
	f.Segments = append(f.Segments, found)
	return nil
}

func (f *File) stream(body io.Reader, names *schema.Node, each func(Record)) error {
	return txfile.Each(txfile.Read(body), func(change txfile.Change) error {
		if err := protocol.CheckUnderstood(&change); err != nil {
			return err
		}
		if change.Op == txfile.Begin {
			f.Transactions++
		} else {
			f.Changes++
		}
		if each != nil {
			each(record(change, names, f.Txs+uint64(f.Transactions)))
		}
		return nil
	})
}
