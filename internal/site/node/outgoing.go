package node

import (
	"bytes"
	"io"
	"sync"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

// outgoing is what a node offers in one exchange.
type outgoing struct {
	// mutex guards the node's connection, since a line may read an offer in the background.
	mutex sync.Mutex
	node  *Node
	// files are those after number acked.
	files []numberedOffer
	acked uint64
	note  comms.Offer
	// said is set if the note says no more than the newest file.
	said bool
}

type numberedOffer struct {
	comms.Offer
	number uint64
}

// readAhead is the most bytes of files that are read before the line is opened.
const readAhead = 64 << 10

func (n *Node) newOutgoing(acked uint64) (*outgoing, error) {
	header, says, err := n.header(true)
	if err != nil {
		return nil, err
	}
	if err := n.addAccount(&header); err != nil {
		return nil, err
	}
	note, err := n.note(header)
	if err != nil {
		return nil, err
	}
	// The hub reads a file's word once, so a note goes with a file that has been offered before.
	fresh := n.lastCall().Offered != n.state.Last
	o := &outgoing{node: n, said: fresh && says == n.state.Said && n.state.LostAt == 0 && n.endedToTell() == nil}
	o.note = comms.Offer{Name: mailbox.Name(header.Address, header.Position), Size: int64(len(note)), Note: true, Open: fromMemory(note)}
	return o, o.list(acked)
}

func (n *Node) note(header txfile.Header) (note []byte, err error) {
	header.Txs, err = n.db.LastTx()
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	sealer, err := txfile.Seal(&content, n.state.key(), header)
	if err == nil {
		err = sealer.Close()
	}
	return content.Bytes(), err
}

func (o *outgoing) list(acked uint64) error {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	n, room := o.node, int64(readAhead)
	stored, err := n.db.Files(acked)
	if err != nil {
		return err
	}
	files := make([]numberedOffer, len(stored))
	for i, file := range stored {
		at := file.Position
		open := func(offset int64) (io.ReadCloser, error) {
			return io.NopCloser(guarded{&o.mutex, &storedFile{files: n.db, number: at.Number, offset: offset}}), nil
		}
		room -= file.Size
		if room >= 0 {
			content, err := io.ReadAll(&storedFile{files: n.db, number: at.Number})
			if err != nil {
				return err
			}
			open = fromMemory(content)
		}
		files[i] = numberedOffer{comms.Offer{Name: mailbox.Name(n.state.Address, at), Size: file.Size, Open: open}, at.Number}
	}
	o.files, o.acked = files, acked
	return nil
}

// after returns the offers for a hub that has the files up to that number. A
// restored hub may have fewer than it had.
func (o *outgoing) after(acked uint64) (offers []comms.Offer, err error) {
	if acked < o.acked {
		if err := o.list(acked); err != nil {
			return nil, err
		}
	}
	for _, file := range o.files {
		if file.number > acked {
			offers = append(offers, file.Offer)
		}
	}
	// A note says what no file on offer does: that the node is there, and how far it has got.
	if len(offers) == 1 && o.said {
		return offers, nil
	}
	return append(offers, o.note), nil
}

func fromMemory(content []byte) func(offset int64) (io.ReadCloser, error) {
	return func(offset int64) (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(bytes.NewReader(content), offset, int64(len(content)))), nil
	}
}

type guarded struct {
	mutex  *sync.Mutex
	reader io.Reader
}

func (g guarded) Read(buffer []byte) (int, error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.reader.Read(buffer)
}
