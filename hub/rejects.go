package hub

import (
	"context"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

// RejectDetail is a reject, with what the node saw, what the node wrote and what the hub has.
type RejectDetail struct {
	rejects.Reject
	// Shown has the changes that were asked for, and the change that failed.
	Shown []rejects.Change `json:"shown"`
	// Behind has the rejects that are held behind this reject, directly or not.
	Behind []rejects.Reject `json:"held"`
	// Remedies are the ways to settle the reject.
	Remedies []rejects.Remedy `json:"remedies"`
}

// Order says what Settle does with rejects. The zero Order retries them as they are.
type Order struct {
	// Discard closes the rejects without applying them.
	Discard bool
	// Correction changes the rejects before they are retried.
	Correction rejects.Correction
	// Split takes each reject apart at its pauses, and tries the parts with the general part of the Correction.
	Split bool
	// WithHeld extends the order to all that is held behind the rejects. That work is discarded
	// too, or is released with the general part of the Correction.
	WithHeld bool
	// By names the operator in the rejects' history.
	By string
	// Note gives the reason in the rejects' history.
	Note string
	// DryRun reports the outcomes, and changes nothing.
	DryRun bool
	// Tried confirms a dry run: it has the Digest of each outcome of that run. A reject
	// for which the order would now do anything else is left alone.
	Tried map[string]bool
}

// Outcome is what became of a reject, or in a dry run what would.
type Outcome struct {
	// Reject is as the order leaves it. A reject that fails again is shown with the new
	// reason, but is stored unchanged unless Uncovered is set.
	Reject rejects.Reject `json:"reject"`
	// Action is "applied", "discarded", "sent again" (to the node that refused it) or "failed";
	// for a reject that was held, "released" or "opened". A reject that is "split" follows its parts,
	// each "part applied", "part rejected", "part held" or "part discarded".
	// A reject is left alone if it was "closed" already, or has "changed" since the dry run.
	Action string `json:"action"`
	// Origin is the id of the reject that the order chose: this reject, or the reject that it was
	// held behind or is a part of.
	Origin int64 `json:"origin,omitempty"`
	// Effects are what a dry run found that the order does to the hub's rows. A large order has only
	// the first effects, and those that a correction or a rule decides.
	Effects []rejects.Effect `json:"effects,omitempty"`
	// Faults are what else is wrong with a reject that failed, beside the reason that Reject gives.
	Faults []rejects.Fault `json:"further_faults,omitempty"`
	// Digest identifies this outcome in Order.Tried.
	Digest string `json:"-"`
	// Uncovered is set if the reject failed for a cause that had not been shown, and that can be
	// approved. The stored reject then has that cause.
	Uncovered bool `json:"uncovered,omitempty"`
}

// Rejects returns the rejects that the filter selects, oldest first.
func (h *Hub) Rejects(ctx context.Context, filter rejects.Filter) ([]rejects.Reject, error) {
	return h.office.Rejects.List(ctx, filter)
}

// RejectSummary groups by cause the open rejects that the filter selects, and counts the work held behind them.
func (h *Hub) RejectSummary(ctx context.Context, filter rejects.Filter) ([]rejects.Group, error) {
	return h.office.Rejects.Summary(ctx, filter)
}

// Reject returns the reject with an id. It shows count of the reject's changes after the first skip,
// and also the changes with the given numbers, which count from 1.
func (h *Hub) Reject(ctx context.Context, id int64, skip, count int, numbers ...int) (RejectDetail, error) {
	d, err := h.office.Rejects.Detail(ctx, id, skip, count, numbers...)
	if err != nil {
		return RejectDetail{}, err
	}
	return RejectDetail{Reject: d.Reject, Shown: d.Shown, Behind: d.Behind, Remedies: d.Remedies}, nil
}

// Settle retries or discards the open and held rejects that the filter selects, each node's in order,
// and releases the work that was held behind them. A held reject takes the correction only if the
// filter names it by its id.
//
// A reject that fails again is left as it was. If the correction does not fit one of the rejects,
// nothing is done. Outcomes that come with an error have taken effect.
func (h *Hub) Settle(ctx context.Context, filter rejects.Filter, order Order) ([]Outcome, error) {
	outcomes, err := h.office.Rejects.Settle(ctx, filter, office.Order{
		Discard: order.Discard, Correction: order.Correction, Split: order.Split, WithHeld: order.WithHeld,
		By: order.By, Note: order.Note, DryRun: order.DryRun, Tried: order.Tried,
	})
	return convertEach(outcomes, publicOutcome), err
}

func publicOutcome(o office.Outcome) Outcome {
	return Outcome{
		Reject: o.Reject, Action: o.Action, Origin: o.Origin, Effects: o.Effects, Faults: o.Faults,
		Digest: o.Digest, Uncovered: o.Uncovered,
	}
}
