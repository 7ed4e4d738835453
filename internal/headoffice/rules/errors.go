package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// maxFaults bounds how many faults are reported at once.
const maxFaults = 20

// Faults collects what is wrong with one file, so that a user can correct it all in one edit.
type Faults struct {
	Path  string
	found []*Error
}

// Add records a fault. The message ends with the remedy.
func (f *Faults) Add(line int, format string, args ...any) {
	if f.isFull() {
		return
	}
	fault := &Error{f.Path, line, fmt.Sprintf(format, args...)}
	if !slices.ContainsFunc(f.found, func(e *Error) bool { return *e == *fault }) {
		f.found = append(f.found, fault)
	}
}

func (f *Faults) count() int { return len(f.found) }

// isFull reports whether further faults would be left out.
func (f *Faults) isFull() bool { return len(f.found) >= maxFaults }

// Err joins the faults in the order of their lines, or returns nil.
func (f *Faults) Err() error {
	slices.SortStableFunc(f.found, func(a, b *Error) int { return cmp.Compare(a.Line, b.Line) })
	errs := make([]error, len(f.found))
	for i, fault := range f.found {
		errs[i] = fault
	}
	return errors.Join(errs...)
}

// Nearest returns the known word that is fewest edits from word, whatever its
// case, or "" if none is known.
func Nearest(word string, known []string) string {
	nearest, _ := closest(word, known)
	return nearest
}

func closest(word string, known []string) (nearest string, edits int) {
	head := func(s string) string { return strings.ToLower(s[:min(len(s), 64)]) }
	for i, candidate := range known {
		if d := smetrics.WagnerFischer(head(word), head(candidate), 1, 1, 2); i == 0 || d < edits {
			nearest, edits = candidate, d
		}
	}
	return nearest, edits
}

// Suggest words the remedy for a word that is not among the known ones.
func Suggest(word string, known []string) string {
	nearest, edits := closest(word, known)
	switch {
	case len(known) == 0:
		return "there are none to choose from, so remove it"
	case 2*edits <= len(word)+len(nearest) || len(known) == 1:
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(known) > 20:
		return fmt.Sprintf("check its spelling: the nearest is %q", nearest)
	}
	return fmt.Sprintf("the nearest is %q, of %s", nearest, strings.Join(known, ", "))
}
