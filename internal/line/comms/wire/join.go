package wire

import (
	"crypto/ecdh"
	"crypto/hpke"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/satchel/satchel/txfile"
)

// A joiner's random bytes never travel. They give a key pair: the hub knows the
// joiner by the public half, and seals the grant to it under an ephemeral key of
// its own. So a recording and the ticket together neither open the grant nor
// let anyone ask for it again in the joiner's name.

var grantInfo = []byte("satchel grant")

// JoinerKey returns the key pair of whoever drew those random bytes.
func JoinerKey(joiner [16]byte, secret txfile.Key) (hpke.PrivateKey, error) {
	return hpke.DHKEM(ecdh.X25519()).DeriveKeyPair(slices.Concat(joiner[:], secret[:]))
}

// JoinerID is the name by which the hub remembers a joiner.
func JoinerID(key hpke.PublicKey) [16]byte {
	digest := sha256.Sum256(key.Bytes())
	return [16]byte(digest[:])
}

// WriteJoiner writes the request of a join.
func (w *Writer) WriteJoiner(key hpke.PublicKey) { _, _ = w.Write(key.Bytes()) }

// ReadJoiner reads the request of a join.
func (r *Reader) ReadJoiner() (hpke.PublicKey, error) {
	key, err := hpke.DHKEM(ecdh.X25519()).NewPublicKey(r.readBytes(32))
	r.require(err == nil)
	return key, r.err
}

// Where the fields of a grant start, after the node's key.
const (
	grantHubAt         = 32
	grantIncarnationAt = grantHubAt + 4
	grantDirectionAt   = grantIncarnationAt + 8
	grantNodeAt        = grantDirectionAt + 1
)

// SealGrant returns the answer that gives a node its address and key.
func SealGrant(to hpke.PublicKey, a txfile.Address, key txfile.Key) (Answer, error) {
	plain := binary.BigEndian.AppendUint32(key[:], uint32(a.Hub))
	plain = binary.BigEndian.AppendUint64(plain, uint64(a.Incarnation))
	plain = append(append(plain, byte(a.Direction)), a.Node...)
	sealed, err := hpke.Seal(to, hpke.HKDFSHA256(), hpke.AES256GCM(), grantInfo, plain)
	return Answer{Kind: Granted, Text: string(sealed)}, err
}

// OpenGrant reverses SealGrant.
func OpenGrant(joiner hpke.PrivateKey, granted Answer) (txfile.Address, txfile.Key, error) {
	plain, err := hpke.Open(joiner, hpke.HKDFSHA256(), hpke.AES256GCM(), grantInfo, []byte(granted.Text))
	if err != nil || len(plain) < grantNodeAt {
		return txfile.Address{}, txfile.Key{}, ErrForged
	}
	return txfile.Address{
		Hub:         txfile.HubID(binary.BigEndian.Uint32(plain[grantHubAt:])),
		Incarnation: txfile.Incarnation(binary.BigEndian.Uint64(plain[grantIncarnationAt:])),
		Direction:   txfile.Direction(plain[grantDirectionAt]),
		Node:        string(plain[grantNodeAt:]),
	}, txfile.Key(plain), nil
}
