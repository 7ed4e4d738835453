package office

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/value"
)

// Stall says why work stands still. Its texts are printable, on one line.
type Stall struct {
	// Reason is "cycle" for a cycle that hangs, and "fenced" for a hub that another has replaced.
	// For a node's work it is "newer", "set-aside", "missing", "locked", "fault", "rejects", "resends",
	// "results", "damaged", "unknown-key", "mirrored" or "undelivered".
	Reason string `json:"reason"`
	// Cause says what is wrong, and Advice what to do.
	Cause  string    `json:"cause"`
	Advice string    `json:"advice"`
	Since  time.Time `json:"since,omitzero"`
}

// maxCause is how many characters of a cause are kept.
const maxCause = 500

// stallAdvice has the reasons that need a person, with the next step for each.
var stallAdvice = map[ledger.StallReason]string{
	ledger.StallNewer: "Upgrade Satchel at the hub. The work waits in the mailbox.",
	ledger.StallSetAside: "If the node's key may be stolen, run `satchel node revoke`. " +
		"Otherwise raise the limit if the cause names one, " +
		"or move the file out of the mailbox, and the node sends its own again.",
	ledger.StallDamaged: "Find what damages them on the way; the node sends them again at each sync.",
	ledger.StallResults: "Have the node sync: it fetches them, and a later cycle goes on with its work.",
	ledger.StallMissing: "Have the node sync: it sends the missing file again.",
	ledger.StallLocked:  "End the application's transaction that holds the lock; a later cycle then applies the work.",
	ledger.StallFault:   "Remove the cause at the hub; a later cycle then applies the work.",
	ledger.StallRejects: "Retry or discard its rejects; the next cycle then goes on with its work.",
	ledger.StallResends: "It goes on by itself. Find what keeps restoring the node or dropping its triggers, " +
		"or revoke it if its key may be stolen.",
	ledger.StallUndelivered: "Make room in the mailbox, or mend it; a later cycle then delivers the files.",
}

// stallsMemo names the memo that has the stalls which the last run of a half left.
func stallsMemo(half Half) string { return "stalls " + string(half) }

func decodeStalls(memo string) (stalls []ledger.Stall, err error) {
	if memo != "" {
		err = json.Unmarshal([]byte(memo), &stalls)
	}
	return stalls, err
}

// stalls returns the stalls that the last runs of the given halves left.
func (v *view) stalls(halves ...Half) (all []ledger.Stall, err error) {
	for _, half := range halves {
		stalls, err := readMemo[[]ledger.Stall](v, stallsMemo(half))
		if err != nil {
			return nil, err
		}
		all = append(all, stalls...)
	}
	return all, nil
}

func (s *store) readStalls(ctx context.Context, halves ...Half) (stalls []ledger.Stall, err error) {
	err = s.read(ctx, func(v *view) error {
		stalls, err = v.stalls(halves...)
		return err
	})
	return stalls, err
}

// recordStalls replaces the stalls of a half. A stall that persists keeps the time at which it began.
// Nothing is written if the stalls are as they were.
func (pl *pipeline) recordStalls(ctx context.Context, half Half, stalls []ledger.Stall) error {
	return pl.store.editMemo(ctx, stallsMemo(half), func(memo string) (string, error) {
		before, err := decodeStalls(memo)
		if err != nil || len(stalls) == 0 {
			return "", err
		}
		type stallKey struct {
			node   string
			reason ledger.StallReason
		}
		since := map[stallKey]time.Time{}
		for _, s := range before {
			since[stallKey{s.Node, s.Reason}] = s.Since
		}
		for i := range stalls {
			s := &stalls[i]
			s.Cause = fmt.Sprintf("%.*s", maxCause, s.Cause)
			s.Since = since[stallKey{s.Node, s.Reason}]
			if s.Since.IsZero() {
				s.Since = pl.options.Now()
			}
		}
		text, err := json.Marshal(stalls)
		return string(text), err
	})
}

// describeStalls returns, by node, the first stall of each reason that needs a person.
func describeStalls(v *view, nodes []*ledger.Node) (map[string][]Stall, error) {
	stalls, err := v.stalls(Apply, Distribute)
	if err != nil {
		return nil, err
	}
	keys := map[string]uint32{}
	for _, n := range nodes {
		keys[n.Name] = n.KeyID
	}
	described := map[string][]Stall{}
	for _, s := range stalls {
		from, _, ok := mailbox.Parse(s.File.Name)
		if ok && from.Node == s.Node && ledger.KeyID(from.Incarnation) != keys[s.Node] {
			continue // the file is of whoever had the name before
		}
		stall := Stall{
			Reason: string(s.Reason), Cause: value.Printable(s.Cause), Advice: stallAdvice[s.Reason], Since: s.Since,
		}
		hasSameReason := func(other Stall) bool { return other.Reason == stall.Reason }
		if stall.Advice != "" && !slices.ContainsFunc(described[s.Node], hasSameReason) {
			described[s.Node] = append(described[s.Node], stall)
		}
	}
	return described, nil
}

// pausedByReject is the stall of a node with work behind `on_reject: pause`.
func pausedByReject(id int64) Stall {
	return Stall{
		Reason: string(ledger.StallRejects),
		Cause:  fmt.Sprintf("it is paused until reject %d is closed", id),
		Advice: stallAdvice[ledger.StallRejects],
	}
}

// unstoredLifetime is how long a refused upload counts, since it may have come another way.
const unstoredLifetime = 24 * time.Hour

// addUnstoredStalls adds a stall for each node whose upload the mailbox has had no room for.
func addUnstoredStalls(ctx context.Context, box mailbox.Mailbox, nodes map[string]*NodeStatus) error {
	refused, err := box.List(ctx, mailbox.UnstoredFolder)
	for _, entry := range refused {
		if n := nodes[path.Base(entry.Name)]; n != nil && time.Since(entry.Modified) < unstoredLifetime {
			n.Stalls = append(n.Stalls, Stall{
				Reason: "undelivered", Cause: "the mailbox has no room for its upload", Since: entry.Modified,
				Advice: "Make room in the mailbox for twice the upload; the node's next sync then sends it.",
			})
		}
	}
	return err
}
