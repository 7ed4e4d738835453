package schema

import (
	"bytes"
	"encoding/json"
)

// Equal reports whether two schemas are alike in all that is stored of them.
func (n *NodeSchema) Equal(other *NodeSchema) bool {
	mine, myErr := json.Marshal(n)
	theirs, theirErr := json.Marshal(other)
	return myErr == nil && theirErr == nil && bytes.Equal(mine, theirs)
}
