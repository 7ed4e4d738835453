package office

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/satchel/satchel/internal/ops/hook"
)

// RunCycle is Cycle between the hooks before_cycle and after_cycle of satchel.yaml. The hooks print to
// hookOutput, which may be nil. If before_cycle fails there is no cycle; after_cycle also follows a failed cycle.
func (h *Hub) RunCycle(ctx context.Context, options CycleOptions, hookOutput io.Writer) (Cycle, error) {
	env := map[string]string{
		"SATCHEL_HOOK": "before_cycle",
		"SATCHEL_ONLY": string(options.Only),
		"SATCHEL_VIA":  options.Via,
	}
	if err := h.runHook(ctx, h.rules.BeforeCycle, env, hookOutput); err != nil {
		return Cycle{At: h.options.Now()}, fmt.Errorf("the cycle was skipped, as before_cycle failed: %w", err)
	}
	cycle, err := h.Cycle(ctx, options)
	env["SATCHEL_HOOK"] = "after_cycle"
	env["SATCHEL_CYCLE"] = fmt.Sprint(cycle.Number)
	env["SATCHEL_TRANSACTIONS"] = fmt.Sprint(cycle.Transactions)
	env["SATCHEL_REJECTS"] = fmt.Sprint(cycle.Rejects)
	env["SATCHEL_ROWS"] = fmt.Sprint(cycle.Rows)
	env["SATCHEL_FILES_UP"] = fmt.Sprint(cycle.FilesUp)
	env["SATCHEL_FILES_DOWN"] = fmt.Sprint(cycle.FilesDown)
	env["SATCHEL_ERROR"] = ""
	if err != nil {
		env["SATCHEL_ERROR"] = err.Error()
	}
	// after_cycle may have to undo what before_cycle did, so it runs even if ctx has ended.
	if failed := h.runHook(context.WithoutCancel(ctx), h.rules.AfterCycle, env, hookOutput); failed != nil {
		return cycle, errors.Join(err, fmt.Errorf("after_cycle failed: %w", failed))
	}
	return cycle, err
}

// runHook runs a hook's command. It leaves a mark only if the hook takes long, since the hook may be
// what mounts the mailbox.
func (h *Hub) runHook(ctx context.Context, command string, env map[string]string, output io.Writer) error {
	progress := h.trackProgress("running " + env["SATCHEL_HOOK"])
	defer progress.end(nil)
	return hook.Run(ctx, command, env, output)
}
