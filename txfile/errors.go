package txfile

import (
	"errors"
	"fmt"
)

// The reasons to refuse a file or a change. Test for them with errors.Is.
var (
	// ErrDamaged marks bytes that were cut, altered or forged.
	ErrDamaged = errors.New("the file is damaged; sync again to get a fresh copy")
	// ErrForeign marks a sound file that this site has no key for.
	ErrForeign = errors.New("the file belongs to another hub or node; check that this is the right mailbox or folder")
	// ErrNewer marks a sound file of a later format version.
	ErrNewer = errors.New("the file was written by a newer version of Satchel; upgrade Satchel here to read it")
	// ErrTooLarge marks something past a limit. No writer makes such a file, so
	// on reading the error is ErrDamaged as well.
	ErrTooLarge = errors.New("too large for a transaction file")
)

func damaged(what string) error {
	return fmt.Errorf("%s: %w", what, ErrDamaged)
}

func tooLarge(what string, got, limit uint64) error {
	return fmt.Errorf("%w: %d %s, and the limit is %d", ErrTooLarge, got, what, limit)
}

// pastLimit is tooLarge for a reader, to which such a file is also damaged.
func pastLimit(what string, got, limit uint64) error {
	return forged(tooLarge(what, got, limit))
}

// forged marks err, which a writer would have met first, as damage.
func forged(err error) error {
	return fmt.Errorf("%w: %w", err, ErrDamaged)
}
