package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Lease is a Lock that can be taken from a process which is frozen. Its holder keeps
// writing a pulse into the file. A process that sees the pulse stop removes the file, and
// locks a new one. The first holder learns of it from Held.
type Lease struct {
	path string
	lock *flock.Flock
	// locked is the file that was at path.
	locked     fs.FileInfo
	stop, done chan struct{}
}

// LeaseOptions say when and how a Lease is taken from its holder.
type LeaseOptions struct {
	// Term is how long a pulse may stand still.
	Term time.Duration
	// Displace is given the holder's process id. It calls remove at a moment when the holder can do no harm, or
	// returns an error that says why it cannot.
	Displace func(holder string, remove func() error) error
}

const pulsesPerTerm = 10

// TakeLease waits for the lease of the file at path. model is as for Lock.
func TakeLease(ctx context.Context, path, model string, o LeaseOptions) (*Lease, error) {
	var lastPulse string
	var stillRounds int // in which the pulse has not changed
	for {
		l, err := tryLease(ctx, path, model, o.Term/pulsesPerTerm)
		if err != nil {
			return nil, err
		}
		if l != nil {
			return l, nil
		}
		// Rounds are counted, and not time, which also passes while the machine sleeps.
		pulse := readPulse(path)
		if pulse != lastPulse || pulse == "" {
			lastPulse = pulse
			stillRounds = 0
			continue
		}
		stillRounds++
		if stillRounds < pulsesPerTerm {
			continue
		}
		holder, _, _ := strings.Cut(pulse, " ")
		err = o.Displace(holder, func() error {
			if readPulse(path) != pulse {
				return nil // it has woken, or another has displaced it
			}
			return os.Remove(path)
		})
		if err != nil {
			return nil, err
		}
	}
}

// readPulse returns the holder's latest pulse, or "" if it writes none.
func readPulse(path string) string {
	pulse, _ := os.ReadFile(path)
	return string(pulse)
}

// tryLease waits for the lock for one interval between pulses. It returns nil if the lock did not come free.
func tryLease(ctx context.Context, path, model string, interval time.Duration) (*Lease, error) {
	round, cancel := context.WithTimeout(ctx, interval)
	defer cancel()
	lock, err := lockFile(round, path, model)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	l := &Lease{path: path, lock: lock, stop: make(chan struct{}), done: make(chan struct{})}
	l.locked, err = lock.Stat()
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	if !l.Held() {
		return nil, lock.Close()
	}
	// Where the file cannot be written there is no pulse, and the lease is a plain lock.
	file, _ := os.OpenFile(path, os.O_WRONLY|noFollow, 0)
	writePulse(file)
	go l.writePulses(file, interval)
	return l, nil
}

func writePulse(file *os.File) {
	_, _ = file.WriteAt(fmt.Appendf(nil, "%-10d %020d\n", os.Getpid(), time.Now().UnixNano()), 0)
}

// writePulses writes a pulse at each interval, until the lease is released.
func (l *Lease) writePulses(file *os.File, interval time.Duration) {
	defer close(l.done)
	defer file.Close()
	for {
		select {
		case <-l.stop:
			_ = file.Truncate(0)
			return
		case <-time.After(interval):
			writePulse(file)
		}
	}
}

// Held reports whether the lease has not been taken away.
func (l *Lease) Held() bool {
	now, err := os.Stat(l.path)
	return err == nil && os.SameFile(l.locked, now)
}

// Release gives the lease up.
func (l *Lease) Release() {
	close(l.stop)
	<-l.done
	_ = l.lock.Close() // the lock ends with the process in any case
}
