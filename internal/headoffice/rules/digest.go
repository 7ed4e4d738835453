package rules

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/satchel/satchel/internal/system/lazyregexp"
)

// positions matches the parts of the rules' JSON that say only where in the file something stands.
var positions = lazyregexp.New(`"Line":\d+|"Inherited":(null|\{[^}]*\})`)

// Digest returns a hash that changes when the rules do. Comments, layout, and the settings that take effect
// without `hub setup` do not change it.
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
	return fmt.Sprintf("%.12x", sha256.Sum256(positions().ReplaceAll(text, nil)))
}
