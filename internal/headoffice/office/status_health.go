package office

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/sequence"
)

// Health is what a monitor needs to know beside Status.
type Health struct {
	Failures Failures
	// OpenRejects has the ids of the open rejects, oldest first.
	OpenRejects []int64
	Tables      []TableHealth
}

// Failures are the cycles that have failed since the last one that did not.
type Failures struct {
	Count int       `json:"Count"`
	Since time.Time `json:"Since"`
	// Last is the error of the latest cycle.
	Last string `json:"Last"`
}

// TableHealth describes a table that the installed rules list.
type TableHealth struct {
	Name string
	// Key names the columns that identify a row.
	Key []string
	// Space is all the keys that can be leased for the table. It is empty if the table's keys are not leased,
	// and at a branch.
	Space sequence.Space
	// Misfits names, for each column with values that its form at nodes cannot express, one such row.
	Misfits map[string]string
	// Rising is set if its nodes' blocks are kept above the keys that they hold.
	Rising bool
}

const failuresMemo = "failures"

// Health returns the failed cycles, the open rejects and the tables. It waits for no cycle, and does not
// read the mailbox.
func (h *Hub) Health(ctx context.Context) (health Health, err error) {
	err = h.store.readStatus(ctx, func(v *view, _ bool) error {
		p, err := v.plan()
		if err != nil {
			return err
		}
		health = Health{}
		for _, t := range p.Tables {
			table := TableHealth{Name: t.Label, Key: t.Names(t.Key), Misfits: t.Misfits}
			if t.Bits != 0 && p.Depth == 0 {
				table.Space = ledger.LeaseSpace(t)
				table.Rising = t.Rising
			}
			health.Tables = append(health.Tables, table)
		}
		health.OpenRejects, err = v.ledger.Rejects().OpenIDs()
		if err != nil {
			return err
		}
		health.Failures, err = readMemo[Failures](v, failuresMemo)
		return err
	})
	return health, err
}

// RecordCycle counts a cycle's error among the Failures that every process sees.
// With nil it ends them, and writes nothing if there are none. ErrDrift does not
// count, since Status shows it for as long as it lasts.
func (h *Hub) RecordCycle(ctx context.Context, failure error) error {
	if errors.Is(failure, ErrDrift) {
		return nil
	}
	return h.store.editMemo(ctx, failuresMemo, func(memo string) (string, error) {
		if failure == nil {
			return "", nil
		}
		failures := Failures{Since: h.options.Now()}
		if memo != "" {
			if err := json.Unmarshal([]byte(memo), &failures); err != nil {
				return "", err
			}
		}
		failures.Count++
		failures.Last = failure.Error()
		text, err := json.Marshal(failures)
		return string(text), err
	})
}
