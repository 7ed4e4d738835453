package mailbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strings"

	"github.com/satchel/satchel/txfile"
)

var segmentName = regexp.MustCompile(`^` + SegmentFolder + `/[0-9a-f]{32}\.seg$`)

// CheckName refuses a name that could lead out of a mailbox on any system, or
// to a hidden file in it.
func CheckName(name string) error {
	hidden := strings.HasPrefix(name, ".") || strings.Contains(name, "/.")
	if !fs.ValidPath(name) || strings.ContainsAny(name, "\\:\x00") || hidden {
		return fmt.Errorf("%q cannot name anything in a mailbox: %w", name, fs.ErrInvalid)
	}
	return nil
}

// IsSegment reports whether SegmentName could have returned name.
func IsSegment(name string) bool { return segmentName.MatchString(name) }

// IsFor reports whether name is that of a file going that way, to or from any
// incarnation that shares the key of node.
func IsFor(name string, node txfile.Address, way txfile.Direction) bool {
	a, _, ok := Parse(name)
	return ok && a.Direction == way && SameNode(a, node)
}

// SameNode reports whether two addresses are of incarnations that share a key.
func SameNode(a, b txfile.Address) bool {
	return a.Node == b.Node && a.Incarnation>>32 == b.Incarnation>>32
}

// RemoveDamaged removes a file that a node could not read, so that the hub
// offers it again; but only if this copy is damaged, as shown by the node's key
// or by a segment's name. So a false or late report does no harm.
func RemoveDamaged(ctx context.Context, box Mailbox, name string, key txfile.Key) error {
	content, err := box.Get(ctx, name, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if IsSegment(name) {
		err = checkSegment(name, content)
	} else {
		err = checkFile(name, content, key)
	}
	content.Close()
	if isUnreadable(err) {
		return box.Remove(ctx, name)
	}
	return err
}

// isUnreadable reports whether an error blames a file's content, and not the mailbox.
func isUnreadable(err error) bool {
	return errors.Is(err, txfile.ErrDamaged) || errors.Is(err, txfile.ErrForeign) ||
		errors.Is(err, txfile.ErrNewer) || errors.Is(err, txfile.ErrTooLarge)
}

func checkSegment(name string, content io.Reader) error {
	hash := sha256.New()
	if _, err := io.Copy(hash, content); err != nil {
		return err
	}
	if SegmentName(txfile.Segment{SHA256: [32]byte(hash.Sum(nil))}) != name {
		return txfile.ErrDamaged
	}
	return nil
}

func checkFile(name string, content io.Reader, key txfile.Key) error {
	header, stream, err := txfile.Open(content, func(txfile.Address) (txfile.Key, error) { return key, nil })
	if err != nil {
		return err
	}
	if Name(header.Address, header.Position) != name {
		return txfile.ErrForeign
	}
	_, err = io.Copy(io.Discard, stream)
	return err
}
