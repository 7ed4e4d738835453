package protocol

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"time"
)

// Epoch names one life of the hub, from a restore or a promotion to the next. The zero
// value is the first. Of two epochs, the one that began later is the later.
//
// It holds when it began in 6 bytes, its number in 2, and then a proof that only the
// hub can make, so that no node can invent one.
type Epoch [epochNameSize + 7]byte

// epochNameSize is the size of an epoch's name: the part before the proof.
const epochNameSize = 8

// NewEpoch returns the epoch with that number and beginning. prove must return at least 7 bytes of proof for the
// epoch's name.
func NewEpoch(number uint16, began time.Time, prove func(name []byte) []byte) (e Epoch) {
	binary.BigEndian.PutUint64(e[:], uint64(began.UnixMilli())<<16|uint64(number))
	copy(e[epochNameSize:], prove(e[:epochNameSize]))
	return e
}

// Number counts the epochs before this one, as far as the hub knew of them.
func (e Epoch) Number() uint16 { return uint16(binary.BigEndian.Uint64(e[:])) }

// Began returns the time at which the epoch began.
func (e Epoch) Began() time.Time { return time.UnixMilli(int64(binary.BigEndian.Uint64(e[:]) >> 16)) }

// After reports whether the epoch is later than another.
func (e Epoch) After(other Epoch) bool {
	return bytes.Compare(e[:epochNameSize], other[:epochNameSize]) > 0
}

// Later returns the later of two epochs.
func (e Epoch) Later(other Epoch) Epoch {
	if other.After(e) {
		return other
	}
	return e
}

// MarshalText implements encoding.TextMarshaler.
func (e Epoch) MarshalText() ([]byte, error) {
	return base64.RawURLEncoding.AppendEncode(nil, e[:]), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Epoch) UnmarshalText(text []byte) error {
	decoded, err := base64.RawURLEncoding.AppendDecode(nil, text)
	if err != nil || len(decoded) != len(e) {
		return errors.New("an epoch is malformed")
	}
	*e = Epoch(decoded)
	return nil
}
