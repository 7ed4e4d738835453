package console

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

// A long value is truncated, and links to the same page with the value's digest as ?download.
// That request renders the page again, and gets the value that has the digest instead of the HTML.

// How many bytes of a text are shown in a list, and on a page of its own.
const (
	briefBytes = 200
	fullBytes  = 2000
)

// shownValue is a column's value as a page shows it.
type shownValue struct {
	// Class is "absent", "null", "empty", "number", "text" or "blob".
	Class string
	Text  string
	// Download is the address of the whole value, and Size is its size. They are set if Text is truncated.
	Download, Size string
}

// download is the value that a request asks for.
type download struct {
	// digest is empty if the request asks for the page itself.
	digest string
	// content and filename are set once the template has come to the value.
	content  []byte
	filename string
}

// showValue formats a value, or a rejects.Literal. It shows maxBytes of a text, and an eighth as much of a blob.
func (r *rendering) showValue(v any, maxBytes int) shownValue {
	switch v := v.(type) {
	case *rejects.Literal:
		if v == nil {
			return shownValue{Class: "absent", Text: "—"}
		}
		return r.showValue(v.Value, maxBytes)
	case rejects.Literal:
		return r.showValue(v.Value, maxBytes)
	case nil:
		return shownValue{Class: "null", Text: "NULL"}
	case string:
		return r.showText(v, maxBytes)
	case []byte:
		return r.showBlob(v, maxBytes/8)
	}
	return shownValue{Class: "number", Text: value.Show(v)}
}

func (r *rendering) showText(text string, maxBytes int) shownValue {
	if text == "" {
		return shownValue{Class: "empty", Text: "empty"}
	}
	shown := shownValue{Class: "text"}
	if len(text) > maxBytes {
		r.offerDownload(&shown, []byte(text), ".txt")
		text = truncate(text, maxBytes)
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = value.Printable(line)
	}
	shown.Text = strings.Join(lines, "\n")
	return shown
}

func (r *rendering) showBlob(blob []byte, maxBytes int) shownValue {
	shown := shownValue{Class: "blob"}
	if len(blob) > maxBytes {
		r.offerDownload(&shown, blob, ".bin")
		blob = blob[:maxBytes]
	}
	shown.Text = "x'" + hex.EncodeToString(blob) + "'"
	return shown
}

// offerDownload links a shown value to its whole content. If the request asks for that content, it keeps it.
func (r *rendering) offerDownload(shown *shownValue, content []byte, extension string) {
	id := digest(content)
	if id == r.download.digest {
		r.download.content = content
		r.download.filename = "value-" + id + extension
	}
	shown.Download = r.currentURL("download", id)
	shown.Size = spellSize(int64(len(content)))
}

// digest returns a short hash, fit for an address or the name of a field.
func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:12])
}
