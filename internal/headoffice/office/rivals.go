package office

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/witness"
	"github.com/satchel/satchel/internal/line/comms/wire"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// The later of two epochs fences the other. So before a command begins one, it looks for a hub
// that has taken this machine's place, or that is at work.

// hubHeader is in the answer to a HEAD request, from a hub that is at work. It has the hub's id,
// which every file shows too.
const hubHeader = "Satchel-Hub"

// probeTime is how long a hub may take to show that it is alive.
const probeTime = 5 * time.Second

// answersAs reports whether a hub is at work at an address, and returns its epoch.
func answersAs(ctx context.Context, address string, hub txfile.HubID) (epoch protocol.Epoch, alive bool) {
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, address, nil)
	if err != nil {
		return epoch, false
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return epoch, false
	}
	defer response.Body.Close()
	_ = epoch.UnmarshalText([]byte(response.Header.Get(wire.EpochHeader))) // one that names none is in the first
	return epoch, response.Header.Get(hubHeader) == fmt.Sprint(hub)
}

// machine is what this one knows of its own past as the hub.
type machine struct {
	// wasHub is set if it has a database or a local witness to show for that.
	wasHub bool
	// epoch is its last, and successor the latest that it has heard of.
	epoch, successor protocol.Epoch
}

// readMachineHistory reads the witnesses with the key in a state. present is that of the database, or nil.
func (w *witnesses) readMachineHistory(ctx context.Context, hub, present *ledger.State) (m machine) {
	local := witness.Open(w.readLocal(), hub)
	m.wasHub, m.epoch, m.successor = local.Source != "", local.Used.Epoch, local.Successor
	if present != nil {
		m.wasHub, m.epoch, m.successor = true, m.epoch.Later(present.Epoch()), m.successor.Later(present.Successor)
	}
	m.successor = m.successor.Later(witness.Open(w.readShared(ctx), hub).Used.Epoch)
	return m
}

// replaced reports whether the machine has been the hub, and another has been since.
func (m machine) replaced() bool { return m.wasHub && m.successor.After(m.epoch) }

// checkNoRival fails if a restore would fence a hub on another machine. This machine's own server may run.
func (r *restoring) checkNoRival(ctx context.Context, present *ledger.State) error {
	if r.force {
		return nil
	}
	const next = "and a restore here would fence it, so nothing has changed; " +
		"restore at that hub, or if this one is to take over, stop that and add --force"
	m := r.hub.witnesses.readMachineHistory(ctx, r.state, present)
	if m.replaced() {
		return fmt.Errorf("%w: %s, %s", ErrFenced, fencedCause(m.successor), next)
	}
	for _, address := range r.hub.rulesFile.urls() {
		epoch, alive := answersAs(ctx, address, r.state.Hub)
		if alive && (!m.wasHub || r.state.AuthenticEpoch(epoch).After(m.epoch)) {
			return fmt.Errorf("the hub is alive on another machine, at %s, %s", address, next)
		}
	}
	return nil
}
