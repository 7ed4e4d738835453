package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// standIn is a node without a database. It exchanges real sealed files through package comms, checks that the hub's
// files form a chain, and keeps the prices that they bring. It is a comms.Site.
type standIn struct {
	address txfile.Address
	key     txfile.Key
	schema  uint32
	stats   comms.LineStats
	// price is the column whose values are kept in prices, by their row's key.
	price  tableColumn
	prices map[int64]int64
	// applied is the hub's last file that has been applied, and verdicts is that file's Txs.
	applied  txfile.Position
	verdicts txfile.TxNumber
	// sent is the node's last file. Each file has one transaction.
	sent txfile.Position

	// The rest is of one call.
	offers   []comms.Offer
	files    []receivedFile
	segments map[string][]byte
}

type tableColumn struct {
	table  txfile.TableID
	column txfile.ColumnID
}

// receivedFile is a file of the hub's that is yet to be applied.
type receivedFile struct {
	name   string
	header txfile.Header
	body   io.Reader
}

// call sends a transaction of one change, and applies all that waits for the node.
func (s *standIn) call(ctx context.Context, line comms.Line, change txfile.Change) error {
	offer, err := s.pack(change)
	if err != nil {
		return err
	}
	s.offers, s.files, s.segments = []comms.Offer{offer}, nil, map[string][]byte{}
	if _, err := line.Exchange(ctx, s, nil); err != nil {
		return err
	}
	slices.SortFunc(s.files, func(a, b receivedFile) int { return strings.Compare(a.name, b.name) })
	for _, file := range s.files {
		if err := s.apply(file); err != nil {
			return fmt.Errorf("%s: %w", file.name, err)
		}
	}
	s.offers, s.files, s.segments = nil, nil, nil
	return nil
}

// pack seals the node's next file.
func (s *standIn) pack(change txfile.Change) (comms.Offer, error) {
	header := txfile.Header{
		Address:  s.address,
		Position: txfile.Position{Number: s.sent.Number + 1, ID: rand.Uint32()},
		Previous: s.sent,
		Ack:      s.applied,
		Txs:      txfile.TxNumber(s.sent.Number),
		Schema:   s.schema,
	}
	s.sent = header.Position
	var content bytes.Buffer
	sealer, err := txfile.Seal(&content, s.key, header)
	if err != nil {
		return comms.Offer{}, err
	}
	begin := txfile.Change{Op: txfile.Begin, Tx: &txfile.Tx{Base: s.applied.Cycle(), Digest: rand.Uint32()}}
	encoder := txfile.NewEncoder(sealer)
	err = errors.Join(encoder.Write(begin), encoder.Write(change), encoder.Flush(), sealer.Close())
	open := func(offset int64) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(content.Bytes()[offset:])), nil
	}
	return comms.Offer{Name: mailbox.Name(s.address, s.sent), Size: int64(content.Len()), Open: open}, err
}

// apply takes the prices from the next file.
func (s *standIn) apply(file receivedFile) error {
	var control protocol.Down
	if err := protocol.Decode(file.header.Control, &control); err != nil {
		return err
	}
	if file.header.Previous != s.applied && !slices.Contains(control.Replaced(), s.applied) {
		return fmt.Errorf("it does not follow cycle %d", s.applied.Number)
	}
	if err := txfile.Each(txfile.Read(file.body), s.keepPrice); err != nil {
		return err
	}
	for _, segment := range file.header.Segments {
		body, err := txfile.OpenSegment(bytes.NewReader(s.segments[mailbox.SegmentName(segment)]), segment)
		if err != nil {
			return err
		}
		if err := txfile.Each(txfile.Read(body), s.keepPrice); err != nil {
			return err
		}
	}
	s.applied, s.verdicts = file.header.Position, file.header.Txs
	return nil
}

func (s *standIn) keepPrice(c txfile.Change) error {
	if at := slices.Index(c.Columns, s.price.column); c.Table == s.price.table && at >= 0 {
		s.prices[c.Key[0].(int64)] = c.New[at].(int64)
	}
	return nil
}

func (s *standIn) Identity() (txfile.Address, txfile.Key) { return s.address, s.key }

func (s *standIn) Reached() txfile.Cycle { return s.applied.Cycle() }

func (s *standIn) Epoch() protocol.Epoch { return protocol.Epoch{} }

func (s *standIn) Offers() ([]comms.Offer, error) { return s.offers, nil }

func (s *standIn) LineStats() *comms.LineStats { return &s.stats }

func (s *standIn) Wants(name string) (have int64, wanted bool) {
	if mailbox.IsSegment(name) {
		return 0, s.segments[name] == nil
	}
	_, position, _ := mailbox.Parse(name)
	isReceived := slices.ContainsFunc(s.files, func(f receivedFile) bool { return f.name == name })
	return 0, position.Number > s.applied.Number && !isReceived
}

func (s *standIn) Receive(name string, _, _ int64, from io.Reader) error {
	content, err := io.ReadAll(from)
	if err != nil {
		return err
	}
	if mailbox.IsSegment(name) {
		s.segments[name] = content
		return nil
	}
	keyFor := func(txfile.Address) (txfile.Key, error) { return s.key, nil }
	header, body, err := txfile.Open(bytes.NewReader(content), keyFor)
	if err != nil {
		return err
	}
	s.files = append(s.files, receivedFile{name, header, body})
	return nil
}

func (s *standIn) Segments() (missing []string) {
	for _, file := range s.files {
		for _, segment := range file.header.Segments {
			if name := mailbox.SegmentName(segment); s.segments[name] == nil {
				missing = append(missing, name)
			}
		}
	}
	return missing
}

// SegmentSize gives 0, since no segment is large enough to be fetched from several servers.
func (s *standIn) SegmentSize(string) int64 { return 0 }
