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

// learnURLs takes the hub's list of its addresses. A place that the node was given, and
// that the hub has never listed, stays. So does the last list, if nothing else would.
func (s *state) learnURLs(urls []string) {
	if len(urls) == 0 && s.Via == "" || slices.Equal(urls, s.URLs) && !slices.Contains(urls, s.Via) {
		return
	}
	if slices.Contains(urls, s.Via) {
		s.Via = ""
	}
	if len(s.Former) == 0 {
		s.Former = slices.Clone(s.URLs)
	}
	s.Former = slices.DeleteFunc(s.Former, func(url string) bool { return len(urls) == 0 || slices.Contains(urls, url) })
	s.URLs = urls
}

// FormerURLs returns those that the hub has taken off its list, as long as none on it has
// answered. So a list that is wrong can be corrected.
func (n *Node) FormerURLs() []string { return n.state.Former }

// unreportedSpeed returns the speed of the line if the hub has none, or one that is
// off by more than half; and otherwise 0.
func (n *Node) unreportedSpeed() int64 {
	speed, known := n.lastCall().Line.Speed, n.state.KnownSpeed
	if speed > 2*known || 2*speed < known {
		return speed
	}
	return 0
}

// readBulletin takes in what a cycle says of the hub's addresses, and of what has expired.
func (n *Node) readBulletin(control *protocol.Down) error {
	if control.URLs != nil {
		n.state.learnURLs(*control.URLs)
	}
	if control.Speed != 0 || control.Refresh {
		n.state.KnownSpeed = control.Speed
	}
	return n.expire(control.Expired)
}
