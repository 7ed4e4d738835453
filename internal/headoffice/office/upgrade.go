package office

import (
	"context"
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// upgrade migrates a hub that an earlier release has left.
func (h *Hub) upgrade(ctx context.Context) error {
	err := h.store.read(ctx, func(*view) error { return nil })
	if errors.Is(err, engine.ErrTransient) {
		return err
	}
	if !errors.Is(err, ledger.ErrOldFormat) {
		return nil // any other fault is for the method that meets it to report
	}
	err = h.writer.locked(ctx, func() error {
		for {
			format, err := h.store.migrateOnce(ctx)
			if err != nil || format == ledger.Format {
				return err
			}
		}
	})
	if err != nil {
		return fmt.Errorf("upgrade the hub's tables: %w; nothing is lost, and the next command tries again", err)
	}
	return nil
}

// migrateOnce takes the hub to its next format, in one transaction.
func (s *store) migrateOnce(ctx context.Context) (format int, err error) {
	tx, err := s.db.Begin(ctx, engine.Migrate)
	if err != nil {
		return 0, err
	}
	defer tx.Rollback()
	format, err = ledger.Ledger{Tx: tx}.Migrate()
	if err != nil {
		return 0, err
	}
	return format, tx.Commit()
}
