package hub

import (
	"context"
	"io"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/txfile"
)

// CycleOptions adjust a cycle.
type CycleOptions struct {
	// Via is a carried folder, such as a USB stick, to use beside the mailbox. The folder must exist.
	Via string
	// For names the nodes whose files go into the carried folder. The default is all nodes.
	For []string
}

// Cycle reports what a cycle did.
type Cycle struct {
	// Number is 0 if there was nothing to distribute.
	Number   txfile.Cycle  `json:"cycle"`
	At       time.Time     `json:"at"`
	Duration time.Duration `json:"duration_ns"`

	// FilesUp counts the files that came from nodes.
	FilesUp int `json:"files_up"`
	// BytesUp is the size of those files.
	BytesUp int64 `json:"bytes_up"`
	// Transactions counts the transactions in those files.
	Transactions int `json:"transactions"`
	// Changes counts the changes to rows in those transactions.
	Changes int `json:"changes"`
	// Rejects counts the transactions that were not applied.
	Rejects int `json:"rejects"`

	// Rows counts the changes that went to nodes: each once, however many nodes get it.
	Rows int `json:"rows"`
	// FilesDown counts the files that were written for nodes.
	FilesDown int `json:"files_down"`
	// BytesDown is the size of those files.
	BytesDown int64 `json:"bytes_down"`
	// Refreshes counts the nodes whose files refresh them.
	Refreshes int `json:"refreshes,omitempty"`
}

// Cycle applies the files that have arrived from nodes, distributes what has changed, and delivers
// the result to the mailbox. It waits its turn if another cycle is running.
// The report that comes with an error describes the work that was done before the error.
func (h *Hub) Cycle(ctx context.Context, options CycleOptions) (Cycle, error) {
	report, err := h.office.Cycle(ctx, options.internal())
	return publicCycle(report), err
}

// RunCycle is Cycle between the hooks before_cycle and after_cycle of satchel.yaml. The hooks print to
// hookOutput, which may be nil. If before_cycle fails there is no cycle; after_cycle also follows a failed cycle.
func (h *Hub) RunCycle(ctx context.Context, options CycleOptions, hookOutput io.Writer) (Cycle, error) {
	report, err := h.office.RunCycle(ctx, options.internal(), hookOutput)
	return publicCycle(report), err
}

func (o CycleOptions) internal() office.CycleOptions {
	return office.CycleOptions{Via: o.Via, For: o.For}
}

func publicCycle(c office.Cycle) Cycle {
	return Cycle{
		Number: c.Number, At: c.At, Duration: c.Duration,
		FilesUp: c.FilesUp, BytesUp: c.BytesUp, Transactions: c.Transactions, Changes: c.Changes, Rejects: c.Rejects,
		Rows: c.Rows, FilesDown: c.FilesDown, BytesDown: c.BytesDown, Refreshes: c.Refreshes,
	}
}
