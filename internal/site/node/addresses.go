package node

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/protocol"
)

// Route returns where the node reaches its hub unless told otherwise: the URLs, and
// the folder for when there are none or they all fail. Either may be empty.
func (n *Node) Route() (urls []string, folder string) {
	s := n.state
	if !strings.Contains(s.Via, "://") {
		return s.URLs, s.Via
	}
	return slices.Concat([]string{s.Via}, s.URLs), ""
}

// Via returns the place of the Route that the node tries first.
func (n *Node) Via() string {
	urls, folder := n.Route()
	quickest := n.lastCall().Line.URL
	switch {
	case slices.Contains(urls, quickest):
		return quickest
	case len(urls) > 0:
		return urls[0]
	}
	return folder
}

// FormerURLs returns the URLs that the hub has taken off its list, as long as none on the list has
// answered. With them, a list that is wrong can be corrected.
func (n *Node) FormerURLs() []string { return n.state.FormerURLs }

// learnURLs takes the hub's list of its addresses. A place that the node was given, and
// that the hub has never listed, stays. So does the last list, if nothing else would.
func (s *state) learnURLs(urls []string) {
	leavesNoRoute := len(urls) == 0 && s.Via == ""
	listsVia := slices.Contains(urls, s.Via)
	if leavesNoRoute || slices.Equal(urls, s.URLs) && !listsVia {
		return
	}
	if listsVia {
		s.Via = ""
	}
	if len(s.FormerURLs) == 0 {
		s.FormerURLs = slices.Clone(s.URLs)
	}
	s.FormerURLs = slices.DeleteFunc(s.FormerURLs, func(url string) bool {
		return len(urls) == 0 || slices.Contains(urls, url)
	})
	s.URLs = urls
}

// unreportedSpeed returns the speed of the line if the hub has none on record, or one that is
// off by more than half. Otherwise it returns 0.
func (n *Node) unreportedSpeed() int64 {
	speed := n.lastCall().Line.Speed
	known := n.state.KnownSpeed
	if speed > 2*known || 2*speed < known {
		return speed
	}
	return 0
}

// learnLine records what a cycle says of the hub's addresses, and of the line's speed.
func (s *state) learnLine(control *protocol.Down) {
	if control.URLs != nil {
		s.learnURLs(*control.URLs)
	}
	if control.Speed != 0 || control.Refresh {
		s.KnownSpeed = control.Speed
	}
}
