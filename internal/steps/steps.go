// Package steps runs a sequence of things that may fail.
package steps

// Run runs them in order until one fails, and returns that one's error.
func Run(all ...func() error) error {
	for _, step := range all {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
