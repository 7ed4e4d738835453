package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/satchel/satchel/internal/comms"
	"github.com/satchel/satchel/internal/fault"
	"github.com/satchel/satchel/internal/mailbox"
	"github.com/satchel/satchel/txfile"
)

// Comms moves the node's files over a line, both ways. It takes no write lock
// while the line is held.
func (n *Node) Comms(ctx context.Context, line comms.Line, progress func(comms.Progress)) (comms.Traffic, error) {
	if err := n.load(); err != nil {
		return comms.Traffic{}, err
	}
	s := &site{ctx: ctx, node: n, segments: map[string]txfile.Segment{}}
	downloads, err := n.downloads()
	if err != nil && !errors.Is(err, txfile.ErrNewer) {
		return comms.Traffic{}, err
	}
	for _, d := range downloads {
		s.add(d)
	}
	traffic, err := line.Exchange(ctx, s, progress)
	if err != nil {
		return traffic, err
	}
	return traffic, n.update(ctx, "node comms", func() error { n.state.LastSync = n.Now(); return nil })
}

// site is the node as a comms.Site, for one exchange.
type site struct {
	ctx context.Context
	// mutex guards the node's connection, since a line may read an offer in the background.
	mutex     sync.Mutex
	node      *Node
	downloads []*download
	segments  map[string]txfile.Segment
	note      []byte
}

func (s *site) add(d *download) {
	s.downloads = append(s.downloads, d)
	for _, segment := range d.Segments {
		s.segments[mailbox.SegmentName(segment)] = segment
	}
}

func (s *site) Identity() (txfile.Address, txfile.Key) {
	return s.node.state.Address, s.node.state.key()
}

func (s *site) Offers() (offers []comms.Offer, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	n := s.node
	acked := n.state.Acked
	for _, d := range n.chain(s.downloads) {
		// One that lacks segments may be from before a restore of the hub, and never apply.
		if !n.complete(d) {
			break
		}
		acked = d.Ack.Number
	}
	err = n.conn.Query("SELECT number, id, size FROM satchel_files WHERE number > ? ORDER BY number", func(row []any) error {
		at := txfile.Position{Number: uint64(row[0].(int64)), ID: uint32(row[1].(int64))}
		offers = append(offers, comms.Offer{Name: mailbox.Name(n.state.Address, at), Size: row[2].(int64), Open: func(offset int64) (io.ReadCloser, error) {
			return io.NopCloser(guarded{&s.mutex, &storedFile{node: n, number: int64(at.Number), offset: offset}}), nil
		}})
		return nil
	}, acked)
	if err != nil {
		return nil, err
	}
	// A note says what no file on offer does: that the node is there, and how far it has got.
	header, said, err := n.header(true)
	if err != nil || len(offers) == 1 && said == n.state.Said {
		return offers, err
	}
	if s.note == nil {
		if s.note, err = n.note(header); err != nil {
			return nil, err
		}
	}
	return append(offers, comms.Offer{Name: mailbox.Name(header.Address, header.Position), Size: int64(len(s.note)), Note: true,
		Open: func(offset int64) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(s.note[offset:])), nil },
	}), nil
}

func (n *Node) note(header txfile.Header) (note []byte, err error) {
	if header.Txs, err = n.db.Last(); err != nil {
		return nil, err
	}
	var content bytes.Buffer
	sealer, err := txfile.Seal(&content, n.state.key(), header)
	if err == nil {
		err = sealer.Close()
	}
	return content.Bytes(), err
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

func (s *site) Wants(name string) (have int64, wanted bool) {
	if _, named := s.segments[name]; !named && !s.node.addressed(name) {
		return 0, false
	}
	if _, err := os.Stat(s.node.local(name)); err == nil {
		return 0, false
	}
	if info, err := os.Stat(s.node.local(name) + unfinished); err == nil {
		have = info.Size()
	}
	return have, true
}

func (s *site) Receive(name string, size, offset int64, content io.Reader) error {
	if _, wanted := s.Wants(name); !wanted {
		return fmt.Errorf("the node did not ask for %q", name)
	}
	n, part := s.node, s.node.local(name)+unfinished
	if err := os.MkdirAll(n.inbox(), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(part, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err = file.Truncate(offset); err == nil {
		_, err = io.CopyN(io.NewOffsetWriter(file, offset), content, size-offset)
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	d, err := s.verify(name, part)
	if errors.Is(err, txfile.ErrDamaged) || errors.Is(err, txfile.ErrForeign) {
		return errors.Join(n.drop(part, err), txfile.ErrDamaged)
	} else if err != nil && !errors.Is(err, txfile.ErrNewer) {
		return err
	}
	if err := fault.Around(s.ctx, "node receive", func() error { return os.Rename(part, n.local(name)) }); err != nil || d == nil {
		return err
	}
	d.path = n.local(name)
	s.add(d)
	return nil
}

// verify reads a file to its end. It returns nil for a segment.
func (s *site) verify(name, file string) (*download, error) {
	drain := func(body io.Reader) error {
		_, err := io.Copy(io.Discard, body)
		return err
	}
	if segment, ok := s.segments[name]; ok {
		return nil, openSegment(file, segment, drain)
	}
	return s.node.open(file, drain)
}

func (s *site) Segments() (names []string, err error) {
	listed := map[string]bool{}
	for _, d := range s.downloads {
		for _, segment := range s.node.missing(d) {
			if name := mailbox.SegmentName(segment); !listed[name] {
				listed[name], names = true, append(names, name)
			}
		}
	}
	return names, nil
}
