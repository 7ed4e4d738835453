package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/site/store"
)

// logCheck is what Mark found when it last read the end of the log.
type logCheck struct {
	end store.LogEnd
	// at is when that read began.
	at time.Time
	// schemaVersion is the database's schema version, as of the last check of capture.
	schemaVersion int64
}

// age returns the time since the check, or 0 if there has been none.
func (l logCheck) age() time.Duration {
	if l.at.IsZero() {
		return 0
	}
	// A pause is timed by the wall clock, to the millisecond.
	return time.Since(l.at) + time.Millisecond
}

// Mark ends a transaction at the end of the log, and reports whether there is work for the
// hub that no earlier Mark has seen. It only reads the database, unless capture has lapsed.
func (n *Node) Mark(ctx context.Context) (fresh bool, err error) {
	before := n.lastCheck
	began := time.Now()
	end, err := n.db.End()
	if err != nil {
		return false, err
	}
	if end != before.end && end.Row > 0 {
		if err := n.db.Mark(end, before.age()); err != nil {
			return false, fmt.Errorf("mark a commit: %w", err)
		}
	}
	n.lastCheck.end = end
	n.lastCheck.at = began
	if end == before.end {
		return false, nil
	}
	if err := n.load(); err != nil {
		return false, err
	}
	if end.Row == 0 {
		return end.Tx > n.state.Packed, nil // another connection has cut the log
	}
	return true, n.repairLapse(ctx)
}

// repairLapse ends a lapse that a change of the schema has begun, so that what the application
// writes from now on need not become a reject. It checks each version of the schema once.
func (n *Node) repairLapse(ctx context.Context) error {
	version, err := n.db.SchemaVersion()
	if err != nil {
		return err
	}
	if version == n.lastCheck.schemaVersion {
		return nil
	}
	err = n.repairIfLapsed(ctx)
	if err == nil || errors.Is(err, ErrSchema) {
		n.lastCheck.schemaVersion = version
	}
	return err
}

func (n *Node) repairIfLapsed(ctx context.Context) error {
	lapsed, err := n.db.CheckCapture(n.schema)
	if err != nil {
		return err
	}
	if !lapsed {
		return nil
	}
	return n.update(ctx, "node mark", n.cutAndRepairCapture)
}
