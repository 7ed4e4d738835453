package rules

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
)

// positions matches what says only where in the file something stands.
var positions = regexp.MustCompile(`"Line":\d+|"Inherited":(null|\{[^}]*\})`)

// Digest changes when the rules do, and not with comments, layout, or the
// settings that take effect without `hub setup`.
func (f *File) Digest() string {
	text, err := json.Marshal([]any{f.Lists, f.Tables, f.Requests, f.NodeSQL})
	if err != nil {
		panic(err) // these types always marshal
	}
	return fmt.Sprintf("%.12x", sha256.Sum256(positions.ReplaceAll(text, nil)))
}
