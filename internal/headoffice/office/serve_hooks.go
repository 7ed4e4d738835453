package office

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/satchel/satchel/internal/ops/hook"
)

// RunCycle is Cycle between the commands before_cycle and after_cycle of
// satchel.yaml, whose output goes to hookOutput, which may be nil. If the first
// fails there is no cycle. The second runs after a cycle that failed, too.
func (h *Hub) RunCycle(ctx context.Context, options CycleOptions, hookOutput io.Writer) (Cycle, error) {
	facts := map[string]string{"SATCHEL_HOOK": "before_cycle", "SATCHEL_ONLY": string(options.Only), "SATCHEL_VIA": options.Via}
	if err := h.runHook(ctx, h.rules.BeforeCycle, facts, hookOutput); err != nil {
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
	if failed := h.runHook(context.WithoutCancel(ctx), h.rules.AfterCycle, facts, hookOutput); failed != nil {
		err = errors.Join(err, fmt.Errorf("after_cycle failed: %w", failed))
	}
	return cycle, err
}

// runHook leaves a mark only if the hook takes long, since it may be what mounts the mailbox.
func (h *Hub) runHook(ctx context.Context, command string, facts map[string]string, output io.Writer) error {
	defer h.track("running " + facts["SATCHEL_HOOK"]).end(nil)
	return hook.Run(ctx, command, facts, output)
}
