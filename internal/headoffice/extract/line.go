package extract

import (
	"github.com/satchel/satchel/internal/site/driver"
	"github.com/satchel/satchel/internal/site/node"
)

// NodeStatus is where the node half of a branch stands.
type NodeStatus = node.Status

// ReadNodeStatus returns the status of the node half of a branch's database. It only reads.
func ReadNodeStatus(path string, extend driver.Extend) (NodeStatus, error) {
	n, err := node.Open(path, node.Options{Extend: extend})
	if err != nil {
		return NodeStatus{}, err
	}
	defer n.Close()
	return n.PeekStatus()
}
