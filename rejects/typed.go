package rejects

import (
	"fmt"
	"strings"
)

// Typed is part of a correction as an operator types it. Names and keys may hold
// any character, so the text is read against each reject, and must fit in exactly one way.
// Wherever TABLE[:KEY] may stand, so may @N, for the change with that number.
type Typed struct {
	// Set has items of the form TABLE[:KEY].COLUMN=VALUE.
	Set []string
	// Null has items of the form TABLE[:KEY].COLUMN.
	Null []string
	// Skip has items of the form TABLE[:KEY].
	Skip []string
}

// String writes the target as it is typed.
func (t Target) String() string {
	switch {
	case t.Change != 0:
		return fmt.Sprint("@", t.Change)
	case t.Key != nil:
		return t.Table + ":" + *t.Key
	}
	return t.Table
}

// Check says what is wrong with the typed text whatever the reject.
func (t Typed) Check() error {
	for _, text := range t.Set {
		_, rest, _ := strings.Cut(text, ".")
		if !strings.Contains(rest, "=") {
			return fmt.Errorf("--set takes TABLE[:KEY].COLUMN=VALUE, not %q", text)
		}
	}
	for _, text := range t.Null {
		if !strings.Contains(text, ".") {
			return fmt.Errorf("--null takes TABLE[:KEY].COLUMN, not %q", text)
		}
	}
	return nil
}
