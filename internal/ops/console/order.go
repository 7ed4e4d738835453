package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/spelling"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

// Nothing is settled without a trial. Its page carries the digests of its outcomes, and the hub
// leaves alone any reject for which a confirmed order would do something else.

// orderVerbs has the words by which a form says how to settle rejects, and the title for each.
// The word "held" extends any of them to what is held behind.
var orderVerbs = map[string]string{
	"retry":    "Retry %s",
	"node":     "Prefer the node in %s",
	"hub":      "Prefer the hub in %s",
	"renumber": "Renumber %s",
	"approve":  "Approve %s",
	"skip":     "Skip the failed change of %s",
	"split":    "Split %s",
	"discard":  "Discard %s",
}

// remedyWords returns the words that carry out a remedy, or "" if no button can.
func remedyWords(r rejects.Remedy) string {
	if r.Blank || r.Verb != "retry" && r.Verb != "discard" {
		return ""
	}
	c := r.Correction
	words := []string{string(c.Prefer)}
	for word, wanted := range map[string]bool{
		"approve":  c.Approve,
		"renumber": c.Renumber,
		"skip":     len(c.Skip) > 0,
		"split":    r.Split,
		"discard":  r.Verb == "discard",
		"retry":    r.Verb == "retry" && c.Empty() && !r.Split,
	} {
		if wanted {
			words = append(words, word)
		}
	}
	slices.Sort(words)
	if r.WithHeld {
		words = append(words, "held")
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

// orderFromWords returns the order that some words give. It ignores "skip", whose meaning depends on the rejects.
func (req *request) orderFromWords(words []string) office.Order {
	has := func(word string) bool { return slices.Contains(words, word) }
	order := office.Order{
		By:         req.session.name,
		Note:       strings.ToValidUTF8(strings.TrimSpace(req.posted("note")), "\uFFFD"),
		Discard:    has("discard"),
		Split:      has("split"),
		WithHeld:   has("held"),
		Correction: rejects.Correction{Renumber: has("renumber"), Approve: has("approve")},
	}
	for _, side := range []rejects.Side{rejects.PreferHub, rejects.PreferNode} {
		if has(string(side)) {
			order.Correction.Prefer = side
		}
	}
	return order
}

// tryOrder runs a trial on some rejects. There must be at least one: an empty filter selects them all.
func (req *request) tryOrder(ids []int64, order office.Order) *orderResult {
	order.DryRun = true
	outcomes, err := req.hub.Rejects.Settle(req.ctx, rejects.Filter{IDs: ids}, order)
	return newOrderResult(ids, order, outcomes, err)
}

// confirmOrder carries out an order whose trial was posted. If some of its rejects have changed
// since that trial, it returns a new trial of those, which says what differs.
func (req *request) confirmOrder(ids []int64, order office.Order) *orderResult {
	order.Tried = map[string]bool{}
	for digest := range strings.FieldsSeq(req.posted("tried")) {
		order.Tried[digest] = true
	}
	var outcomes []office.Outcome
	command, arguments := asCommand(ids, order)
	err := req.auditedWithOutcome(command, arguments, func() (summary string, err error) {
		outcomes, err = req.hub.Rejects.Settle(req.ctx, rejects.Filter{IDs: ids}, order)
		if len(outcomes) == 0 {
			return "", err
		}
		return newOrderResult(ids, order, outcomes, err).Summary(), err
	})
	var changed []int64
	var others []office.Outcome
	for _, o := range outcomes {
		if o.Action == "changed" {
			changed = append(changed, o.Reject.ID)
		} else {
			others = append(others, o)
		}
	}
	if len(changed) == 0 || err != nil {
		return newOrderResult(ids, order, outcomes, err)
	}
	retrial := req.tryOrder(changed, order)
	retrial.Before = newOrderResult(ids, order, others, nil)
	retrial.markDifferences(order.Tried, req.r.PostForm["shown"])
	return retrial
}

// asCommand returns the command line that would give an order, for the audit log.
func asCommand(ids []int64, order office.Order) (command, arguments string) {
	command = "rejects retry"
	if order.Discard {
		command = "rejects discard"
	}
	flags := order.Correction.Flags()
	if order.Split {
		flags = append(flags, "--split")
	}
	if order.WithHeld {
		flags = append(flags, "--with-held")
	}
	return command, strings.TrimSpace(spellIDs(ids) + " " + spelling.Shell(flags...))
}

// confirmingWords returns the words for the part of an order that the form does not hold.
func confirmingWords(order office.Order) string {
	switch {
	case order.Discard && order.WithHeld:
		return "discard held"
	case order.Discard:
		return "discard"
	case order.Split:
		return "split"
	}
	return "retry"
}

// describeCorrection says what a correction does, a phrase for each part.
func describeCorrection(c *rejects.Correction) (parts []string) {
	if c == nil {
		return nil
	}
	target := func(t rejects.Target) string {
		if t.Change != 0 {
			return fmt.Sprint("change ", t.Change)
		}
		if t.Key != nil {
			return t.Table + " " + *t.Key
		}
		return t.Table
	}
	for _, edit := range c.Set {
		shown := value.Show(edit.Value.Value)
		if edit.AsTyped {
			shown = fmt.Sprintf("“%s”", edit.Value.Value) // its type is yet to be known
		}
		parts = append(parts, fmt.Sprintf("set %s to %s in %s", edit.Column, shown, target(edit.Target)))
	}
	for _, skip := range c.Skip {
		parts = append(parts, "skip "+target(skip))
	}
	if c.Prefer != "" {
		parts = append(parts, "prefer the "+string(c.Prefer))
	}
	if c.Renumber {
		parts = append(parts, "renumber")
	}
	if c.Approve {
		parts = append(parts, "approve")
	}
	return parts
}
