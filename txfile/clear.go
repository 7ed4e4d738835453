package txfile

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
)

// Version is the latest version of the format. This package reads every version up to it.
const Version = 2

// segmentVersion is that of every segment, so that nodes of any version can share one.
const segmentVersion = 1

const (
	fileMagic    = "\x89ST"
	segmentMagic = "\x89SS"
	saltSize     = 12
	addressSize  = 4 + 8 + 1 + saltSize // before the node's name
	maxClearBody = 4096
)

// clearPart frames body. The frame is the same in every version, so that a
// reader can tell a later version from a damaged version byte.
func clearPart(magic string, version byte, body []byte) []byte {
	b := append([]byte(magic), version)
	b = binary.AppendUvarint(b, uint64(len(body)))
	b = append(b, body...)
	return binary.LittleEndian.AppendUint32(b, crc32.ChecksumIEEE(b))
}

// readClearPart returns the whole clear part and its body.
func readClearPart(r io.Reader, magic string) (whole, body []byte, err error) {
	in := fieldReader{r: r}
	start := in.readBytes(len(magic) + 1)
	if in.err == nil && string(start[:len(magic)]) != magic {
		return nil, nil, damaged("it does not start like a transaction file")
	}
	size := in.readUvarint()
	if size > maxClearBody {
		return nil, nil, damaged("the address is too long")
	}
	body = in.readBytes(int(size))
	sum := in.readUint32()
	if in.err != nil {
		return nil, nil, in.err
	}
	version := start[len(magic)]
	whole = clearPart(magic, version, body)
	if version == 0 || sum != binary.LittleEndian.Uint32(whole[len(whole)-4:]) {
		return nil, nil, damaged("the address fails its checksum")
	}
	if version > Version {
		return nil, nil, fmt.Errorf("format version %d, and this build reads up to %d: %w", version, Version, ErrNewer)
	}
	return whole, body, nil
}

// saltedAddress is the body of a file's clear part.
func saltedAddress(a Address) []byte {
	b := binary.LittleEndian.AppendUint32(nil, uint32(a.Hub))
	b = binary.LittleEndian.AppendUint64(b, uint64(a.Incarnation))
	var salt [saltSize]byte
	rand.Read(salt[:])
	b = append(append(b, byte(a.Direction)), salt[:]...)
	return append(b, a.Node...)
}

func parseAddress(b []byte) (Address, error) {
	if len(b) < addressSize || len(b) > addressSize+MaxNodeName || !Direction(b[12]).valid() {
		return Address{}, damaged("the address is malformed")
	}
	return Address{
		Hub:         HubID(binary.LittleEndian.Uint32(b)),
		Incarnation: Incarnation(binary.LittleEndian.Uint64(b[4:])),
		Direction:   Direction(b[12]),
		Node:        string(b[addressSize:]),
	}, nil
}

func (d Direction) valid() bool { return d == Up || d == Down }
