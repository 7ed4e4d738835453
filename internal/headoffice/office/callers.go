package office

import (
	"context"
	"errors"
	"net/http"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/line/comms/wire"
	"github.com/satchel/satchel/internal/model/protocol"
)

// A node takes the first of its addresses that answers. So a server whose database is not
// the hub at work must not answer, even before a cycle has found that out.

var errStandby = errors.New("the database is a standby, and nodes must not leave their work here; " +
	"if the primary is lost, run `satchel hub promote` first")

// checkNotStandby fails if the database only follows another.
func (s *store) checkNotStandby(ctx context.Context) error {
	standby, ok := s.db.(engine.Standby)
	if !ok {
		return nil
	}
	recovering, err := standby.Recovering(ctx)
	if err == nil && recovering {
		return errStandby
	}
	return err
}

// heedEpoch fences the hub if a request names a later epoch. An epoch proves itself, so
// the caller need not.
func (d *handler) heedEpoch(r *http.Request) error {
	var named protocol.Epoch
	if text := r.Header.Get(wire.EpochHeader); text == "" || named.UnmarshalText([]byte(text)) != nil {
		return nil
	}
	// The node hangs up once another address has answered.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), patience)
	defer cancel()
	news := false
	err := d.look(ctx, func(v *view) error {
		news = !v.state.Fenced() && v.state.AuthenticEpoch(named).After(v.state.Epoch())
		return nil
	})
	if err != nil || !news {
		return err
	}
	if err := d.hub.epochs.checkWitnesses(ctx, false); err != nil {
		return err
	}
	return d.hub.epochs.fence(ctx, named)
}
