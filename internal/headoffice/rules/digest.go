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
	parts := []any{f.Lists, f.Tables, f.Requests, f.NodeSQL}
	// Hubs store their digest, so a setting that a file does not use must leave it as it is.
	if f.Framework.Value != "" || len(f.Types) > 0 {
		parts = append(parts, f.Framework, f.Types)
	}
	text, err := json.Marshal(parts)
	if err != nil {
		panic(err) // these types always marshal
	}
	return fmt.Sprintf("%.12x", sha256.Sum256(positions.ReplaceAll(text, nil)))
}
