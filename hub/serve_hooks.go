package hub

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/satchel/satchel/internal/hook"
)

// RunCycle is Cycle between the commands before_cycle and after_cycle of
// satchel.yaml, whose output goes to hookOutput, which may be nil. If the first
// fails there is no cycle. The second runs after a cycle that failed, too.
func (h *Hub) RunCycle(ctx context.Context, options CycleOptions, hookOutput io.Writer) (Cycle, error) {
	facts := map[string]string{"SATCHEL_HOOK": "before_cycle", "SATCHEL_ONLY": string(options.Only), "SATCHEL_VIA": options.Via}
	if err := hook.Run(ctx, h.rules.BeforeCycle, facts, hookOutput); err != nil {
		return Cycle{At: h.options.Now()}, fmt.Errorf("the cycle was skipped, as before_cycle failed: %w", err)
	}
	cycle, err := h.Cycle(ctx, options)
	for name, fact := range map[string]any{
		"HOOK": "after_cycle", "ERROR": "", "CYCLE": cycle.Number, "TRANSACTIONS": cycle.Transactions, "REJECTS": cycle.Rejects,
		"ROWS": cycle.Rows, "FILES_UP": cycle.FilesUp, "FILES_DOWN": cycle.FilesDown,
	} {
		facts["SATCHEL_"+name] = fmt.Sprint(fact)
	}
	if err != nil {
		facts["SATCHEL_ERROR"] = err.Error()
	}
	// It may have to undo what before_cycle did, so it runs even if ctx has ended.
	if failed := hook.Run(context.WithoutCancel(ctx), h.rules.AfterCycle, facts, hookOutput); failed != nil {
		err = errors.Join(err, fmt.Errorf("after_cycle failed: %w", failed))
	}
	return cycle, err
}
