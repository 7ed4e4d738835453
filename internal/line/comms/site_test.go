package comms_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"math/rand/v2"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/comms/server"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

const hubID = 7

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(b)
	return b
}

func keyOf(node string) txfile.Key { return sha256.Sum256([]byte(node)) }

// site is a node in memory, which checks what it receives as a real one does.
type site struct {
	t        testing.TB
	address  txfile.Address
	key      txfile.Key
	offers   []comms.Offer
	sent     map[string][]byte // the offers' contents
	got      map[string][]byte
	whole    map[string]bool
	segments []string
	reached  txfile.Cycle
	diskFull bool
	sizes    map[string]int64 // of the segments
	stats    comms.LineStats
}

func newSite(t testing.TB, node string) *site {
	return &site{
		t: t, key: keyOf(node),
		address: txfile.Address{Hub: hubID, Node: node, Incarnation: 5<<32 | 1, Direction: txfile.Up},
		sent:    map[string][]byte{}, got: map[string][]byte{}, whole: map[string]bool{}, sizes: map[string]int64{},
	}
}

func (s *site) seal(h txfile.Header, size int) (string, []byte) {
	var file bytes.Buffer
	w, err := txfile.Seal(&file, s.key, h)
	must(s.t, err)
	_, err = w.Write(noise(size))
	must(s.t, errors.Join(err, w.Close()))
	return mailbox.Name(h.Address, h.Position), file.Bytes()
}

func (s *site) add(h txfile.Header, size int) string {
	name, content := s.seal(h, size)
	s.offers = slices.DeleteFunc(s.offers, func(o comms.Offer) bool { return o.Name == name })
	s.sent[name] = content
	s.offers = append(s.offers, comms.Offer{
		Name: name, Size: int64(len(content)), Note: h.Position.Number == 0,
		Open: func(offset int64) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content[offset:])), nil },
	})
	return name
}

// offer adds a file with size bytes of changes.
func (s *site) offer(size int) string {
	position := txfile.Position{Number: uint64(len(s.offers) + 1), ID: 0xabcdef01}
	return s.add(txfile.Header{Address: s.address, Position: position}, size)
}

// note adds or replaces the note, which acknowledges a cycle.
func (s *site) note(cycle uint64) string {
	s.reached = txfile.Cycle(cycle)
	return s.add(txfile.Header{Address: s.address, Ack: txfile.Position{Number: cycle, ID: 0xabcdef01}}, 30)
}

func (s *site) Identity() (txfile.Address, txfile.Key) { return s.address, s.key }
func (s *site) Reached() txfile.Cycle                  { return s.reached }
func (s *site) Offers() ([]comms.Offer, error)         { return s.offers, nil }
func (s *site) Wants(name string) (int64, bool)        { return int64(len(s.got[name])), !s.whole[name] }

func (s *site) Epoch() protocol.Epoch         { return protocol.Epoch{} }
func (s *site) SegmentSize(name string) int64 { return s.sizes[name] }
func (s *site) LineStats() *comms.LineStats   { return &s.stats }

func (s *site) Segments() (lacking []string) {
	for _, name := range s.segments {
		if !s.whole[name] {
			lacking = append(lacking, name)
		}
	}
	return lacking
}

var errDiskFull = errors.New("disk full")

func (s *site) Receive(name string, size, offset int64, content io.Reader) error {
	if s.diskFull {
		return errDiskFull
	}
	more, err := io.ReadAll(content)
	s.got[name] = append(s.got[name][:offset], more...)
	if err != nil || int64(len(s.got[name])) < size {
		return errors.Join(err, io.ErrUnexpectedEOF)
	}
	s.whole[name] = s.open(name, s.got[name])
	if !s.whole[name] {
		delete(s.got, name)
		return txfile.ErrDamaged
	}
	return nil
}

func (s *site) open(name string, file []byte) bool {
	if mailbox.IsSegment(name) {
		return mailbox.SegmentName(txfile.Segment{SHA256: sha256.Sum256(file)}) == name
	}
	keyFor := func(txfile.Address) (txfile.Key, error) { return s.key, nil }
	header, stream, err := txfile.Open(bytes.NewReader(file), keyFor)
	if err != nil {
		return false
	}
	_, err = io.Copy(io.Discard, stream)
	for _, segment := range header.Segments {
		s.segments = append(s.segments, mailbox.SegmentName(segment))
		s.sizes[mailbox.SegmentName(segment)] = segment.Size
	}
	return err == nil
}

// hub is a mailbox, and what a server needs around it.
type hub struct {
	t testing.TB
	server.Config
	// inMemory is set if its servers listen in memory.
	inMemory bool
}

func newHub(t testing.TB) *hub {
	box, err := mailbox.Folder(t.TempDir())
	must(t, err)
	key := func(_ context.Context, a txfile.Address) (txfile.Key, error) { return keyOf(a.Node), nil }
	return &hub{t: t, Config: server.Config{Mailbox: box, Hub: hubID, Key: key}}
}

func (h *hub) serve() *httptest.Server {
	return h.start(server.HTTPServer(server.New(h.Config)))
}

func (h *hub) put(name string, content []byte) {
	must(h.t, h.Mailbox.Put(context.Background(), name, int64(len(content)), bytes.NewReader(content)))
}

// read returns nil for a file that is not there.
func (h *hub) read(name string) []byte {
	content, err := h.Mailbox.Get(context.Background(), name, 0)
	if err != nil {
		return nil
	}
	defer content.Close()
	b, err := io.ReadAll(content)
	must(h.t, err)
	return b
}

func (h *hub) list(folder string) []mailbox.Entry {
	entries, err := h.Mailbox.List(context.Background(), folder)
	must(h.t, err)
	return entries
}

// leave puts down a cycle's file and its segments, and returns their names in that order.
func (h *hub) leave(s *site, cycle uint64, size int, segmentSizes ...int) []string {
	header := txfile.Header{Address: s.address, Position: txfile.Position{Number: cycle, ID: 0xabcdef01}}
	header.Direction = txfile.Down
	var names []string
	for _, size := range segmentSizes {
		content := noise(size)
		segment := txfile.Segment{SHA256: sha256.Sum256(content), Size: int64(size)}
		header.Segments = append(header.Segments, segment)
		names = append(names, mailbox.SegmentName(segment))
		h.put(mailbox.SegmentName(segment), content)
	}
	name, content := s.seal(header, size)
	h.put(name, content)
	return append([]string{name}, names...)
}

// inStep checks that the mailbox has all the site's offers, and the site the named files.
func (h *hub) inStep(s *site, down ...string) {
	h.t.Helper()
	for name, content := range s.sent {
		if got := h.read(name); !bytes.Equal(got, content) {
			h.t.Errorf("the mailbox has %d bytes as %s, which are not the node's %d", len(got), name, len(content))
		}
	}
	for _, name := range down {
		if !s.whole[name] || !bytes.Equal(s.got[name], h.read(name)) {
			h.t.Errorf("the node lacks %s", name)
		}
	}
}

func dial(t testing.TB, url string) comms.Line {
	line, err := comms.HTTP([]string{url}, comms.HTTPOptions{})
	must(t, err)
	if isInMemory(url) {
		comms.SetDial(line, connect)
	}
	return line
}

func (s *site) sync(line comms.Line) comms.Traffic {
	s.t.Helper()
	traffic, err := line.Exchange(s.t.Context(), s, nil)
	must(s.t, err)
	return traffic
}

func (s *site) fails(line comms.Line, want error) error {
	s.t.Helper()
	_, err := line.Exchange(s.t.Context(), s, nil)
	if !errors.Is(err, want) {
		s.t.Fatalf("got %v, want %v", err, want)
	}
	return err
}
