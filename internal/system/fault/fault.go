// Package fault names the points on each side of every commit and rename, so
// that the simulator can fail or stop a command at any of them.
package fault

import "context"

type key struct{}

// With returns a context under which inject is called at every point. An error
// from it fails the step, as a full disk would.
func With(ctx context.Context, inject func(point string) error) context.Context {
	return context.WithValue(ctx, key{}, inject)
}

// Around runs step between the points name+":before" and name+":after".
func Around(ctx context.Context, name string, step func() error) error {
	inject, ok := ctx.Value(key{}).(func(string) error)
	if !ok {
		return step()
	}
	if err := inject(name + ":before"); err != nil {
		return err
	}
	if err := step(); err != nil {
		return err
	}
	return inject(name + ":after")
}

// Enabled reports whether faults may be injected under ctx.
func Enabled(ctx context.Context) bool { return ctx.Value(key{}) != nil }
