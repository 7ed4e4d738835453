package comms

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Restriction is why the hub takes no work under a node's key. Over HTTP the hub answers a call
// with it. In a folder it leaves a notice: a file with no position and no changes.
type Restriction string

// The restrictions. The words are stored.
const (
	Paused  Restriction = "paused"
	Revoked Restriction = "revoked"
	Waiting Restriction = "waiting"
)

// RestrictionIn returns the restriction that an error tells of, or "".
func RestrictionIn(err error) Restriction {
	switch {
	case errors.Is(err, ErrRevoked):
		return Revoked
	case errors.Is(err, ErrPaused):
		return Paused
	case errors.Is(err, ErrUnadmitted):
		return Waiting
	}
	return ""
}

// Err returns what the restriction means for the named node, or nil if there is none.
func (r Restriction) Err(node string) error {
	switch r {
	case Revoked:
		return fmt.Errorf("%w: ask the hub's operator to add %s again; "+
			"or, if it has a ticket for a new key, give that to \"satchel join\"", ErrRevoked, node)
	case Paused:
		return fmt.Errorf("%w: its work is kept until \"satchel node resume %s\" is run at the hub", ErrPaused, node)
	case Waiting:
		return fmt.Errorf("%w: its work is kept until \"satchel node admit %s\" is run at the hub", ErrUnadmitted, node)
	}
	return nil
}

// Notice is the control part of a notice file: the restriction that held as of the hub's last cycle.
// The zero value means no restriction.
type Notice struct {
	Restriction Restriction    `json:"Bar"`
	Epoch       protocol.Epoch `json:"Epoch,omitzero"`
	Cycle       txfile.Cycle   `json:"Cycle"`
}

// noticeAddress is the same for all incarnations that share a key.
func noticeAddress(node txfile.Address) txfile.Address {
	node.Incarnation = node.Incarnation >> 32 << 32
	node.Direction = txfile.Down
	return node
}

// NoticeName returns where the notice for a node's key waits.
func NoticeName(node txfile.Address) string {
	return mailbox.Name(noticeAddress(node), txfile.Position{})
}

// Seal returns the notice as a file for a node's key.
func (n Notice) Seal(node txfile.Address, key txfile.Key) ([]byte, error) {
	var content bytes.Buffer
	header := txfile.Header{Address: noticeAddress(node), Control: protocol.Encode(n)}
	sealer, err := txfile.Seal(&content, key, header)
	if err != nil {
		return nil, err
	}
	err = sealer.Close()
	return content.Bytes(), err
}

// ReadNotice reads the file of NoticeName. A file that the hub has not sealed is ignored.
func ReadNotice(site Site, content io.Reader) Notice {
	address, key := site.Identity()
	header, _, err := txfile.Open(content, func(txfile.Address) (txfile.Key, error) { return key, nil })
	if err != nil {
		return Notice{}
	}
	if header.Address != noticeAddress(address) || header.Position != (txfile.Position{}) {
		return Notice{}
	}
	var notice Notice
	if err := protocol.Decode(header.Control, &notice); err != nil {
		return Notice{}
	}
	return notice
}

// Err returns the notice's error, unless the site has later files. The hub delivers none
// while a restriction holds, so the notice is then an old one.
func (n Notice) Err(site Site) error {
	epoch := site.Epoch()
	if epoch.After(n.Epoch) || epoch == n.Epoch && site.Reached() > n.Cycle {
		return nil
	}
	address, _ := site.Identity()
	return n.Restriction.Err(address.Node)
}
