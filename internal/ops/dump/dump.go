// Package dump reads a transaction file for people: with the names of its tables
// and columns, and with the segments that lie beside it. Start with Read, in dump.go.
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
	Schema *schema.NodeSchema
}

// NodeKeys returns the keys of the node whose database is at path.
func NodeKeys(path string) (Keys, error) {
	n, err := node.Open(path, node.Options{})
	if err != nil {
		return Keys{}, err
	}
	defer n.Close()
	own, key, names := n.Identity()
	keyFor := func(a txfile.Address) (txfile.Key, error) {
		// Incarnations that agree in their high 32 bits share a key.
		if a.Hub != own.Hub || a.Node != own.Node || a.Incarnation>>32 != own.Incarnation>>32 {
			return txfile.Key{}, txfile.ErrForeign
		}
		return key, nil
	}
	return Keys{For: keyFor, Schema: names}, nil
}

// File is what a file says of itself. No key is in it.
type File struct {
	Path        string `json:"path"`
	Size        int64  `json:"bytes"`
	Node        string `json:"node"`
	Incarnation string `json:"incarnation"`
	// Direction is "up" or "down".
	Direction string `json:"direction"`
	// Number is the file's place in its chain: a count of the node's files going up, and the cycle
	// going down. It is 0 in a note, which only acknowledges. Previous is the Number of the file
	// before, and Ack that of the last file of the other direction that the sender has applied.
	Number   uint64 `json:"number"`
	Previous uint64 `json:"previous"`
	Ack      uint64 `json:"acknowledges"`
	// Txs counts the node's transactions: going up, those before this file; going
	// down, those with a verdict.
	Txs      txfile.TxNumber `json:"transactions_before"`
	Schema   uint32          `json:"schema"`
	Control  json.RawMessage `json:"control,omitempty"`
	Segments []Segment       `json:"segments,omitempty"`
	// Format is the version of the file's format.
	Format int `json:"format"`
	// Transactions and Changes count the records of the file, and of the segments that were found.
	Transactions int `json:"transactions"`
	Changes      int `json:"changes"`

	// Down is Control, decoded, in a file going down.
	Down protocol.Down `json:"-"`
}

// Segment is a shared file whose changes follow a File's own.
type Segment struct {
	Name string `json:"name"`
	Size int64  `json:"bytes"`
	// Path is empty if the segment was not found, and so not read.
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

// Read reads a whole file, and calls each, which may be nil, with every record.
// The records are known to be authentic only once Read has succeeded.
func Read(name string, keys Keys, each func(Record)) (*File, error) {
	if filepath.Ext(name) == ".seg" {
		return nil, fmt.Errorf("%s is a segment, whose key is in the files that use it; "+
			"name one of those, from the folder down/NODE", name)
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

// read reads the file's header, its own records, and then those of its segments.
func (f *File) read(content io.Reader, keys Keys, each func(Record)) error {
	header, body, err := txfile.Open(content, keys.For)
	if err != nil {
		return err
	}
	if err := f.takeHeader(header); err != nil {
		return err
	}
	names := keys.Schema
	if f.Down.Schema != nil {
		names = f.Down.Schema
	}
	if err := f.readRecords(body, names, each); err != nil {
		return err
	}
	for _, segment := range header.Segments {
		if err := f.readSegment(segment, names, each); err != nil {
			return err
		}
	}
	return nil
}

// takeHeader copies a header into f, and checks that its control part can be decoded.
func (f *File) takeHeader(h txfile.Header) error {
	f.Node = h.Node
	f.Incarnation = fmt.Sprintf("%016x", uint64(h.Incarnation))
	f.Format = h.Version
	f.Number = h.Position.Number
	f.Previous = h.Previous.Number
	f.Ack = h.Ack.Number
	f.Txs = h.Txs
	f.Schema = h.Schema
	f.Control = h.Control
	if h.Direction == txfile.Up {
		f.Direction = "up"
		return protocol.Decode(h.Control, &protocol.Up{})
	}
	f.Direction = "down"
	if err := protocol.Decode(h.Control, &f.Down); err != nil {
		return err
	}
	if f.Down.BranchSecret != nil { // People pass dumps around.
		f.Down.BranchSecret = nil
		f.Control = protocol.Encode(f.Down)
	}
	return nil
}

// readSegment looks for a segment where a node's inbox would have it, and then where a mailbox
// would. A segment that is in neither place is listed without a path.
func (f *File) readSegment(s txfile.Segment, names *schema.NodeSchema, each func(Record)) error {
	name := mailbox.SegmentName(s)
	folder := filepath.Dir(f.Path)
	inInbox := filepath.Join(folder, path.Base(name))
	inMailbox := filepath.Join(folder, "..", "..", name)
	listed := Segment{Name: name, Size: s.Size}
	for _, place := range []string{inInbox, inMailbox} {
		content, err := os.Open(place)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		err = f.unsealSegment(content, s, names, each)
		content.Close()
		if err != nil {
			return fmt.Errorf("its segment %s: %w", place, err)
		}
		listed.Path = place
		break
	}
	f.Segments = append(f.Segments, listed)
	return nil
}

// unsealSegment opens the content of a segment, and reads its records.
func (f *File) unsealSegment(content io.Reader, s txfile.Segment, names *schema.NodeSchema, each func(Record)) error {
	body, err := txfile.OpenSegment(content, s)
	if err != nil {
		return err
	}
	return f.readRecords(body, names, each)
}

// readRecords counts the records of a file's or a segment's body, and passes them to each.
func (f *File) readRecords(body io.Reader, names *schema.NodeSchema, each func(Record)) error {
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
			each(newRecord(change, names, f.Txs+txfile.TxNumber(f.Transactions)))
		}
		return nil
	})
}
