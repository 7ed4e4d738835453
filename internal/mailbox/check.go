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
	if !fs.ValidPath(name) || strings.ContainsAny(name, "\\:\x00") || name[0] == '.' || strings.Contains(name, "/.") {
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
	return ok && a.Direction == way && a.Node == node.Node && a.Incarnation>>32 == node.Incarnation>>32
}

// RemoveDamaged removes a file that a node could not read, so that the hub
// offers it again. A segment is shared, and goes only if its name proves it damaged.
func RemoveDamaged(ctx context.Context, box Mailbox, name string) error {
	if IsSegment(name) {
		intact, err := segmentIntact(ctx, box, name)
		if intact || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return box.Remove(ctx, name)
}

func segmentIntact(ctx context.Context, box Mailbox, name string) (bool, error) {
	content, err := box.Get(ctx, name, 0)
	if err != nil {
		return false, err
	}
	defer content.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, content); err != nil {
		return false, err
	}
	return SegmentName(txfile.Segment{SHA256: [32]byte(hash.Sum(nil))}) == name, nil
}
