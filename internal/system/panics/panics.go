// Package panics turns a panic into an error. Each goroutine that a node starts runs under Catch,
// since nobody else could keep its panic from ending the application.
package panics

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// ErrPanic marks the error that Catch has made of a panic.
var ErrPanic = errors.New("a fault in Satchel; no work is lost, and please report it")

// Catch returns the error of work, or its panic with the stack.
func Catch(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v\n%s", ErrPanic, cause, debug.Stack())
		}
	}()
	return work()
}

// Caught returns a function that runs work under Catch.
func Caught(work func() error) func() error {
	return func() error { return Catch(work) }
}
