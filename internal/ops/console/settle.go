package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/spelling"
	"github.com/satchel/satchel/rejects"
)

// Nothing is settled without a trial. Its page carries the digests of its outcomes, and the hub
// leaves alone any reject for which a confirmed order would do something else.

// verbs has the words by which a form says how to settle rejects, and what each is called.
// The word "held" extends any of them to what is held behind.
var verbs = map[string]string{
	"retry": "Retry %s", "node": "Prefer the node in %s", "hub": "Prefer the hub in %s", "renumber": "Renumber %s",
	"approve": "Approve %s", "skip": "Skip the failed change of %s", "split": "Split %s", "discard": "Discard %s",
}

// wordsOf returns those that carry out a remedy, or "" if it needs typing.
func wordsOf(r rejects.Remedy) string {
	if r.Blank || r.Verb != "retry" && r.Verb != "discard" {
		return ""
	}
	c := r.Correction
	words := []string{string(c.Prefer)}
	for word, wanted := range map[string]bool{
		"approve": c.Approve, "renumber": c.Renumber, "skip": len(c.Skip) > 0, "split": r.Split,
		"discard": r.Verb == "discard", "retry": r.Verb == "retry" && c.Empty() && !r.Split,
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

// orderOf returns the order that some words give, but for "skip", which needs the rejects.
func (v *visit) orderOf(words []string) office.Order {
	has := func(word string) bool { return slices.Contains(words, word) }
	order := office.Order{
		By: v.session.name, Note: strings.ToValidUTF8(strings.TrimSpace(v.posted("note")), "\uFFFD"),
		Discard: has("discard"), Split: has("split"), WithHeld: has("held"),
		Correction: rejects.Correction{Renumber: has("renumber"), Approve: has("approve")},
	}
	for _, side := range []rejects.Side{rejects.PreferHub, rejects.PreferNode} {
		if has(string(side)) {
			order.Correction.Prefer = side
		}
	}
	return order
}

// try runs a trial on some rejects. There must be one: an empty filter selects them all.
func (v *visit) try(ids []int64, order office.Order) *result {
	order.DryRun = true
	outcomes, err := v.hub.Rejects.Settle(v.r.Context(), rejects.Filter{IDs: ids}, order)
	return newResult(ids, order, outcomes, err)
}

// confirm carries out the order that the posted trial was of. If some of its rejects have changed
// since, it returns a new trial of those, which says what differs.
func (v *visit) confirm(ids []int64, order office.Order) *result {
	order.Tried = map[string]bool{}
	for digest := range strings.FieldsSeq(v.posted("tried")) {
		order.Tried[digest] = true
	}
	action, flags := "rejects retry", order.Correction.Flags()
	if order.Discard {
		action = "rejects discard"
	}
	if order.Split {
		flags = append(flags, "--split")
	}
	if order.WithHeld {
		flags = append(flags, "--with-held")
	}
	var outcomes []office.Outcome
	detail := strings.TrimSpace(spellIDs(ids) + " " + spelling.Shell(flags...))
	err := v.audited(action, detail, func() (_ string, err error) {
		outcomes, err = v.hub.Rejects.Settle(v.r.Context(), rejects.Filter{IDs: ids}, order)
		if len(outcomes) == 0 {
			return "", err
		}
		return newResult(ids, order, outcomes, err).Summary(), err
	})
	var changed []int64
	others := slices.DeleteFunc(slices.Clone(outcomes), func(o office.Outcome) bool { return o.Action == "changed" })
	for _, o := range outcomes {
		if o.Action == "changed" {
			changed = append(changed, o.Reject.ID)
		}
	}
	if len(changed) == 0 || err != nil {
		return newResult(ids, order, outcomes, err)
	}
	again := v.try(changed, order)
	again.Before = newResult(ids, order, others, nil)
	again.compare(order.Tried, v.r.PostForm["shown"])
	return again
}

func spellIDs(ids []int64) string { return strings.Trim(fmt.Sprint(ids), "[]") }
