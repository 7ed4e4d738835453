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

// probeTimeout is how long a hub may take to show that it is alive.
const probeTimeout = 5 * time.Second

// probeHub reports whether a hub is at work at an address, and returns its epoch.
func probeHub(ctx context.Context, address string, hub txfile.HubID) (epoch protocol.Epoch, alive bool) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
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
	_ = epoch.UnmarshalText([]byte(response.Header.Get(wire.EpochHeader))) // no header means the first epoch
	return epoch, response.Header.Get(hubHeader) == fmt.Sprint(hub)
}

// machineHistory is what this machine knows of its own past as the hub.
type machineHistory struct {
	// wasHub is set if the machine has a database or a local witness of the hub.
	wasHub bool
	// epoch is the last epoch in which the machine was the hub.
	epoch protocol.Epoch
	// successor is the latest epoch that the machine knows of.
	successor protocol.Epoch
}

func (m *machineHistory) addState(state *ledger.State) {
	m.epoch = m.epoch.Later(state.Epoch())
	m.successor = m.successor.Later(state.Successor)
}

// readMachineHistory opens the witnesses with the secret in hub. present is the state of the machine's
// database, or nil.
func (w *witnesses) readMachineHistory(ctx context.Context, hub, present *ledger.State) machineHistory {
	local := witness.Open(w.readLocal(), hub)
	m := machineHistory{wasHub: local.Source != "", epoch: local.Used.Epoch, successor: local.Successor}
	if present != nil {
		m.wasHub = true
		m.addState(present)
	}
	shared := witness.Open(w.readShared(ctx), hub)
	m.successor = m.successor.Later(shared.Used.Epoch)
	return m
}

// wasReplaced reports whether the machine has been the hub, and another has been since.
func (m *machineHistory) wasReplaced() bool { return m.wasHub && m.successor.After(m.epoch) }

// checkNoRival fails if a restore would fence a hub on another machine. This machine's own server may run.
func (r *restoreRun) checkNoRival(ctx context.Context, present *ledger.State) error {
	if r.force {
		return nil
	}
	const next = "and a restore here would fence it, so nothing has changed; " +
		"restore at that hub, or if this one is to take over, stop that and add --force"
	m := r.hub.witnesses.readMachineHistory(ctx, r.state, present)
	if m.wasReplaced() {
		return fmt.Errorf("%w: %s, %s", ErrFenced, fencedCause(m.successor), next)
	}
	for _, address := range r.hub.rulesFile.urls() {
		epoch, alive := probeHub(ctx, address, r.state.Hub)
		if alive && (!m.wasHub || r.state.AuthenticEpoch(epoch).After(m.epoch)) {
			return fmt.Errorf("the hub is alive on another machine, at %s, %s", address, next)
		}
	}
	return nil
}
