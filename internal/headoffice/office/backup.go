package office

import (
	"context"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/txfile"
)

// LastBackup describes the latest file that Backup has written.
type LastBackup struct {
	// Cycle is the last cycle that the backup holds.
	Cycle txfile.Cycle `json:"cycle"`
	At    time.Time    `json:"at"`
	// Old is set once the backup is older than `retain`. Nodes then keep files only for its sake.
	Old bool `json:"old"`
}

// Backup writes a consistent copy of the hub's database to a new file, while the
// hub goes on working. The copy holds the nodes' keys. Until the next backup, nodes
// keep every file that this one lacks, even for longer than `retain`.
func (h *Hub) Backup(ctx context.Context, path string) error {
	backup := ledger.Backup{At: h.options.Now()}
	var fenced error
	err := h.store.read(ctx, func(v *view) error {
		backup.Cycle = v.state.Cycle
		fenced = checkFence(v.state)
		return nil
	})
	if err != nil {
		return err
	}
	if err := h.store.db.Backup(ctx, path); err != nil {
		return err
	}
	if fenced != nil {
		const effect = "the backup is written, but lacks all later work, so back up the new hub too"
		h.options.Warn(fmt.Errorf("%s: %w", effect, fenced))
		return nil
	}
	if err := h.store.setMemo(ctx, ledger.BackupMemo, backup); err != nil {
		const effect = "the backup is written, but not recorded, so nodes may keep what it lacks only for `retain`"
		h.options.Warn(fmt.Errorf("%s: %w", effect, err))
	}
	return nil
}

// ForgetBackup has nodes keep their files for `retain` alone, until the next Backup. It
// is for a hub that is now backed up by other means.
func (h *Hub) ForgetBackup(ctx context.Context) error {
	return h.store.editMemo(ctx, ledger.BackupMemo, func(string) (string, error) { return "", nil })
}

func lastBackup(v *view) (*LastBackup, error) {
	backup, err := v.ledger.Memos().LastBackup()
	if err != nil || backup == nil {
		return nil, err
	}
	return &LastBackup{Cycle: backup.Cycle, At: backup.At, Old: v.state.Horizon > backup.Cycle}, nil
}
