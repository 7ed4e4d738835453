package node

import (
	"bytes"
	"io"
	"sync"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

// readAhead is the most bytes of files that are read before the line is opened.
const readAhead = 64 << 10

// outgoing is what a node offers in one exchange.
type outgoing struct {
	// mutex guards the node's connection, since a line may read an offer in the background.
	mutex sync.Mutex
	node  *Node
	// files are the node's files after number acked.
	files []numberedOffer
	acked uint64
	// note is a file without transactions. It says that the node is there, and how far it has got.
	note comms.Offer
	// noteRepeats is set if the note says no more than the newest file.
	noteRepeats bool
}

type numberedOffer struct {
	number uint64
	offer  comms.Offer
}

// newOutgoing prepares the offers for a hub that has the files up to number acked.
func newOutgoing(n *Node, acked uint64) (*outgoing, error) {
	header, summary, err := n.header(true)
	if err != nil {
		return nil, err
	}
	if err := n.addAccount(&header); err != nil {
		return nil, err
	}
	note, err := n.sealNote(header)
	if err != nil {
		return nil, err
	}
	// The hub reads a file's header once, so a note goes with a file that has been offered before.
	firstOffer := n.lastCall().Offered != n.state.LastFile
	o := &outgoing{node: n, noteRepeats: firstOffer && summary == n.state.LastHeader && !n.hasAccount()}
	o.note = comms.Offer{
		Name: mailbox.Name(header.Address, header.Position),
		Size: int64(len(note)),
		Note: true,
		Open: fromMemory(note),
	}
	if err := o.list(acked); err != nil {
		return nil, err
	}
	return o, nil
}

func (n *Node) sealNote(header txfile.Header) (note []byte, err error) {
	header.Txs, err = n.db.LastTx()
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	sealer, err := txfile.Seal(&content, n.state.key(), header)
	if err != nil {
		return nil, err
	}
	if err := sealer.Close(); err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

// list makes offers of the files after number acked, and reads the first of them into memory.
func (o *outgoing) list(acked uint64) error {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	n := o.node
	stored, err := n.db.Files(acked)
	if err != nil {
		return err
	}
	room := int64(readAhead)
	files := make([]numberedOffer, len(stored))
	for i, file := range stored {
		number := file.Position.Number
		name := mailbox.Name(n.state.Address, file.Position)
		// A revoked node cannot be asked for the whole file.
		if size := n.thin.size(file.Position); size > 0 && n.state.Restriction != comms.Revoked {
			files[i] = numberedOffer{number, comms.Offer{Name: name, Size: size, Open: n.thin.opener(file.Position)}}
			continue
		}
		open := o.fromDatabase(number)
		room -= file.Size
		if room >= 0 {
			content, err := io.ReadAll(&storedFile{files: n.db, number: number})
			if err != nil {
				return err
			}
			open = fromMemory(content)
		}
		files[i] = numberedOffer{number, comms.Offer{Name: name, Size: file.Size, Open: open}}
	}
	o.files = files
	o.acked = acked
	return nil
}

// offersAfter returns the offers for a hub that has the files up to that number. A
// restored hub may have fewer than it had, and a download may want files whole.
func (o *outgoing) offersAfter(acked uint64, downloads []*download) (offers []comms.Offer, err error) {
	isStale := acked < o.acked
	for _, d := range downloads {
		gaveUp, err := o.node.thin.giveUpIfAsked(d)
		if err != nil {
			return nil, err
		}
		isStale = isStale || gaveUp
	}
	if isStale {
		if err := o.list(acked); err != nil {
			return nil, err
		}
	}
	for _, file := range o.files {
		if file.number > acked {
			offers = append(offers, file.offer)
		}
	}
	if len(offers) == 1 && o.noteRepeats {
		return offers, nil
	}
	return append(offers, o.note), nil
}

func (o *outgoing) fromDatabase(number uint64) func(offset int64) (io.ReadCloser, error) {
	return func(offset int64) (io.ReadCloser, error) {
		file := &storedFile{files: o.node.db, number: number, offset: offset}
		return io.NopCloser(lockedReader{&o.mutex, file}), nil
	}
}

func fromMemory(content []byte) func(offset int64) (io.ReadCloser, error) {
	return func(offset int64) (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(bytes.NewReader(content), offset, int64(len(content)))), nil
	}
}

// lockedReader holds a mutex during each Read.
type lockedReader struct {
	mutex  *sync.Mutex
	reader io.Reader
}

func (r lockedReader) Read(buffer []byte) (int, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.reader.Read(buffer)
}
