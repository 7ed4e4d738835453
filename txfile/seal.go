package txfile

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"
)

// Seal starts a file on w. Write a stream to the result, or nothing, and close
// it to end the file. Close does not close w.
func Seal(w io.Writer, key Key, h Header) (io.WriteCloser, error) {
	if err := h.check(); err != nil {
		return nil, err
	}
	version := byte(cmp.Or(h.Version, Version))
	chunks, err := startChunks(w, key, clearPart(fileMagic, version, saltedAddress(h.Address)))
	if err != nil {
		return nil, err
	}
	if _, err := chunks.Write(headerBytes(h)); err != nil {
		return nil, err
	}
	return chunks, nil
}

// Open reads a file's header, which is authentic on return, and gives the
// file's stream. The stream is authenticated chunk by chunk: the file is whole
// only once the stream has ended with io.EOF. Errors of keyFor and of r are
// passed on. The Address that keyFor gets is not yet authenticated.
func Open(r io.Reader, keyFor func(Address) (Key, error)) (Header, io.Reader, error) {
	whole, body, err := readClearPart(r, fileMagic)
	if err != nil {
		return Header{}, nil, err
	}
	address, err := parseAddress(body)
	if err != nil {
		return Header{}, nil, err
	}
	key, err := keyFor(address)
	if err != nil {
		return Header{}, nil, err
	}
	c, err := newChunkCipher(key, whole)
	if err != nil {
		return Header{}, nil, err
	}
	chunks := &chunkReader{cipher: c, r: r}
	h, err := readHeader(chunks, address)
	if err != nil {
		return Header{}, nil, err
	}
	h.Version = int(whole[len(fileMagic)])
	return h, chunks, nil
}

func startChunks(w io.Writer, key Key, clearPart []byte) (*chunkWriter, error) {
	c, err := newChunkCipher(key, clearPart)
	if err != nil {
		return nil, err
	}
	if _, err := w.Write(clearPart); err != nil {
		return nil, err
	}
	return &chunkWriter{cipher: c, w: w}, nil
}

func (h *Header) check() error {
	switch {
	case !h.Direction.valid():
		return fmt.Errorf("seal a file: direction %d is neither Up nor Down", h.Direction)
	case h.Version < 0 || h.Version > Version:
		return fmt.Errorf("seal a file: there is no version %d", h.Version)
	case len(h.Node) > MaxNodeName:
		return tooLarge("bytes in the node's name", uint64(len(h.Node)), MaxNodeName)
	case uint64(len(h.Control)) > maxControl(h.Direction):
		return tooLarge("bytes of control data", uint64(len(h.Control)), maxControl(h.Direction))
	case len(h.Segments) > MaxSegments:
		return tooLarge("segments", uint64(len(h.Segments)), MaxSegments)
	}
	return nil
}

func headerBytes(h Header) []byte {
	var b []byte
	// Previous is written as a distance, which is small.
	previous := Position{Number: h.Position.Number - h.Previous.Number, ID: h.Previous.ID}
	for _, p := range []Position{h.Position, previous, h.Ack} {
		b = binary.AppendUvarint(b, p.Number)
		b = binary.LittleEndian.AppendUint32(b, p.ID)
	}
	b = binary.AppendUvarint(b, uint64(h.Txs))
	b = binary.AppendUvarint(b, uint64(h.Schema))
	b = appendSection(b, h.Control, h.Direction == Up)
	b = binary.AppendUvarint(b, uint64(len(h.Segments)))
	for _, s := range h.Segments {
		b = append(append(b, s.Key[:]...), s.SHA256[:]...)
		b = binary.AppendUvarint(b, uint64(s.Size))
	}
	return b
}

func readHeader(r io.Reader, a Address) (Header, error) {
	in := fieldReader{r: r}
	h := Header{Address: a}
	for _, p := range []*Position{&h.Position, &h.Previous, &h.Ack} {
		p.Number = in.readUvarint()
		p.ID = in.readUint32()
	}
	h.Previous.Number = h.Position.Number - h.Previous.Number
	h.Txs = TxNumber(in.readUvarint())
	h.Schema = uint32(in.readAtMost(math.MaxUint32, "as the schema version"))
	h.Control = in.decompress(in.readSection(maxControl(a.Direction)))
	for n := in.readAtMost(MaxSegments, "segments"); n > 0 && in.err == nil; n-- {
		var s Segment
		in.fill(s.Key[:])
		in.fill(s.SHA256[:])
		s.Size = int64(in.readAtMost(math.MaxInt64, "bytes in a segment"))
		h.Segments = append(h.Segments, s)
	}
	return h, in.err
}
