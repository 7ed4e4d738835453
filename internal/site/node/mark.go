package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/site/store"
)

// looked is what a look at the log has found.
type looked struct {
	end store.LogEnd
	// at is when it began.
	at time.Time
	// schemaVersion is the database's, as of the last check of capture.
	schemaVersion int64
}

// Mark ends a transaction at the end of the log, and reports whether there is work for the
// hub that it had not seen. It only reads the database, unless capture has lapsed.
func (n *Node) Mark(ctx context.Context) (fresh bool, err error) {
	before, began := n.looked, time.Now()
	end, err := n.db.End()
	if err != nil {
		return false, err
	}
	if end != before.end && end.Row > 0 {
		if err := n.db.Mark(end, before.age()); err != nil {
			return false, fmt.Errorf("mark a commit: %w", err)
		}
	}
	n.looked.end, n.looked.at = end, began
	if end == before.end {
		return false, nil
	}
	if err := n.load(); err != nil {
		return false, err
	}
	if end.Row == 0 {
		return end.Tx > n.state.Packed, nil // another connection has cut the log
	}
	return true, n.mendLapse(ctx)
}

// age is 0 if there has been no look.
func (l looked) age() time.Duration {
	if l.at.IsZero() {
		return 0
	}
	// A pause is timed by the wall clock, to the millisecond.
	return time.Since(l.at) + time.Millisecond
}

// mendLapse ends one that a change of the schema has begun, so that what the application
// writes from now on need not become a reject.
func (n *Node) mendLapse(ctx context.Context) error {
	version, err := n.db.SchemaVersion()
	if err != nil || version == n.looked.schemaVersion {
		return err
	}
	lapsed, err := n.db.CheckCapture(n.schema)
	if lapsed {
		err = n.update(ctx, "node mark", n.look)
	}
	if err == nil || errors.Is(err, ErrSchema) {
		n.looked.schemaVersion = version
	}
	return err
}
