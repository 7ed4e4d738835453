package mailbox

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/satchel/satchel/txfile"
)

// The folders of a mailbox. Files going down are in DownFolder.
const (
	UpFolder      = "up"
	SegmentFolder = "segments"
)

var (
	nodeName   = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.@+-]*$`)
	deviceName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)
)

// CheckNodeName refuses a name that could not be a file's name on every system.
func CheckNodeName(name string) error {
	if !nodeName.MatchString(name) || len(name) > 64 || strings.HasSuffix(name, ".") || deviceName.MatchString(name) {
		return fmt.Errorf("%q cannot name a node: use up to 64 bytes of letters, digits and _ . @ + -, "+
			"starting with a letter or digit, and not a device's name such as NUL", name)
	}
	return nil
}

// UnstoredFolder has an empty file for each node whose upload the mailbox has had no room for. It is named
// by UnstoredName.
const UnstoredFolder = "unstored"

// UnstoredName returns the name of a node's file in UnstoredFolder.
func UnstoredName(node string) string { return UnstoredFolder + "/" + node }

// DownFolder returns the folder of the files that wait for a node.
func DownFolder(node string) string { return "down/" + node }

// Name returns where a file waits. All notes of an incarnation have one name.
func Name(a txfile.Address, p txfile.Position) string {
	folder := UpFolder
	if a.Direction == txfile.Down {
		folder = DownFolder(a.Node)
	}
	return fmt.Sprintf("%s/%s.%016x.%010d.%08x.sat", folder, a.Node, uint64(a.Incarnation), p.Number, p.ID)
}

// SegmentName returns where a segment waits.
func SegmentName(s txfile.Segment) string {
	return fmt.Sprintf("%s/%x.seg", SegmentFolder, s.SHA256[:16])
}

// Parse reverses Name, except that the address lacks its Hub. It fails on a name that Name cannot return. A name
// is only a hint: the file's header is what counts.
func Parse(name string) (a txfile.Address, p txfile.Position, ok bool) {
	parts := strings.Split(path.Base(name), ".")
	dots := len(parts) - 4 // a node's name may have some
	if dots < 1 {
		return a, p, false
	}
	// A part that is no number gives another name than this one.
	incarnation, _ := strconv.ParseUint(parts[dots], 16, 64)
	number, _ := strconv.ParseUint(parts[dots+1], 10, 63)
	id, _ := strconv.ParseUint(parts[dots+2], 16, 32)
	a = txfile.Address{
		Node: strings.Join(parts[:dots], "."), Incarnation: txfile.Incarnation(incarnation), Direction: txfile.Down,
	}
	if path.Dir(name) == UpFolder {
		a.Direction = txfile.Up
	}
	p = txfile.Position{Number: number, ID: uint32(id)}
	return a, p, Name(a, p) == name && CheckNodeName(a.Node) == nil
}

// FoldName returns one spelling for all the names that a disk which ignores case or normal forms takes for one.
func FoldName(name string) string { return strings.ToLower(strings.ToUpper(norm.NFC.String(name))) }
