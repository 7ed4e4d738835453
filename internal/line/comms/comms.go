// Package comms moves a node's files to and from a mailbox. It applies nothing.
//
// Start at Line and Site in this file. HTTP and ViaMailbox return the two kinds of Line. Over HTTP, addresses.go
// chooses a URL, and call.go plans the round trips, with upload.go and download.go for the two directions.
// round_trip.go makes one, and dialogue.go decides whether to try again. wait.go waits for the next file.
package comms

import (
	"context"
	"errors"
	"io"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

var (
	// ErrOffline says that the hub or its mailbox could not be reached.
	ErrOffline = errors.New("the hub cannot be reached")
	// ErrRevoked says that the hub no longer takes the node's key.
	ErrRevoked = errors.New("the hub has revoked this node")
	// ErrPaused says that the hub has stopped the node's exchange for now.
	ErrPaused = errors.New("the hub has paused this node")
	// ErrUnadmitted says that a restored hub has taken the node's files, and applies none
	// until an operator admits its key.
	ErrUnadmitted = errors.New("the hub has been restored, and does not know this node yet")
	// ErrUnknown says that the hub knows no node of that name and key.
	ErrUnknown = errors.New("the hub does not know this node or its key")
	// ErrTicket says that a ticket is mistyped, unknown, used or expired.
	ErrTicket = errors.New("the ticket is not valid")
	// ErrLimit says that a file or a backlog is past the hub's limits. The node
	// keeps its work.
	ErrLimit = errors.New("past the hub's limit")
)

// Line is a way to a mailbox.
type Line interface {
	// Exchange receives what the site wants, and leaves what it offers wherever
	// that is missing. After a failure it can be called again, and goes on from
	// where it stopped. progress may be nil.
	Exchange(ctx context.Context, site Site, progress func(Progress)) (Traffic, error)
}

// WaitingLine is a Line on which a node can also wait for the hub's next file.
type WaitingLine interface {
	Line
	// Wait returns once there is news for the node, or with an error if it cannot wait for any.
	Wait(ctx context.Context, w Waiter) (News, error)
}

// Site is a node, as comms sees it. Names are those of package mailbox.
type Site interface {
	// Identity returns the address on the node's own files, and its key.
	Identity() (txfile.Address, txfile.Key)
	// Reached returns the last cycle that the node has all the files of.
	Reached() txfile.Cycle
	// Epoch returns the hub's latest epoch that the node has applied a file of.
	Epoch() protocol.Epoch
	// Offers lists the files that the hub has not acknowledged, oldest first. A
	// file that Receive has taken can shorten the list.
	Offers() ([]Offer, error)
	// Wants reports whether the node needs a file of its down folder or a
	// segment, and how many of its bytes it has already.
	Wants(name string) (have int64, wanted bool)
	// Receive stores the bytes of a file of that size from offset on, and keeps
	// them even if content ends early. An error that wraps txfile.ErrDamaged
	// says that the node has dropped the file, and warned of it: the mailbox's
	// copy should go, so that the hub offers it again.
	Receive(name string, size, offset int64, content io.Reader) error
	// Segments lists the segments that the received files name, and the node lacks.
	Segments() []string
	// SegmentSize returns the size of a segment that Segments lists.
	SegmentSize(name string) int64
	// LineStats returns what the node remembers of its line, for the line to update.
	LineStats() *LineStats
}

// Offer is a file that a node has for the hub.
type Offer struct {
	Name string
	Size int64
	// Note is set for a note: a small file that only acknowledges, and replaces any other of its name.
	Note bool
	// Open reads the file from offset on.
	Open func(offset int64) (io.ReadCloser, error)
}

// Traffic counts the files, and their bytes, that an exchange moved.
type Traffic struct {
	FilesSent     int   `json:"files_sent"`
	BytesSent     int64 `json:"bytes_sent"`
	FilesReceived int   `json:"files_received"`
	BytesReceived int64 `json:"bytes_received"`
}

// Progress is how many bytes have moved, of the Total known so far.
type Progress struct {
	Done, Total int64
}
