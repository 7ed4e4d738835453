package sim

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// largeText is long enough that its edits travel as patches.
var largeText = func() string {
	var text strings.Builder
	letters := rand.New(rand.NewPCG(1, 2))
	for text.Len() < 20_000 {
		fmt.Fprintf(&text, "%x ", letters.Uint32())
	}
	return text.String()
}()

// revised returns a large text with a small edit, or largeText in place of a small text.
func revised(text string, mark int) string {
	if len(text) < len(largeText) {
		text = largeText
	}
	at := mark * 997 % len(text)
	return fmt.Sprint(text[:at], "revision ", mark, text[at:])
}
