package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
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
	fault := &Error{Path: f.Path, Line: line, Message: fmt.Sprintf(format, args...)}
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

// Error is a fault in the file. Its Message ends with the remedy.
type Error struct {
	Path    string
	Line    int
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Path + ": " + e.Message
	}
	return fmt.Sprintf("%s:%d: %s", e.Path, e.Line, e.Message)
}
