package rejects

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/model/value"
)

// Causes that take other remedies than the rest of their kind.
const (
	// CauseOrphaned is that of a transaction that uses a row which will never be inserted.
	CauseOrphaned = "it builds on a row that was not applied"
	// CauseTogether is that of one whose columns go together with those of changes that will never be applied.
	CauseTogether = "it goes together with changes that were not applied"
	// CauseOversized is that of one in which NULL stands for values that the node could not send.
	CauseOversized = "it had values too large to send, which the node has saved beside its database; they are NULL here"
	// CauseTableGone and CauseMalformed are those of a change that can only be skipped.
	CauseTableGone = "it changes a table that is no longer sent, or now has another key"
	CauseMalformed = "it holds a change that Satchel never writes"
	// CauseDeleted is that of an update of a row that the hub no longer has.
	CauseDeleted = "the row was deleted at the hub"
	// CauseMoved is that of a delete of a row that lives on under another key.
	CauseMoved = "the row was given another key at the hub"
	// CauseKeyReused ends that of a transaction that uses a key which now names another row.
	CauseKeyReused = "was deleted or moved at the hub, and its key has gone to another row"
	// CauseAdopted is that of a row of an adopted database that has the key of one of the hub's, and other values.
	CauseAdopted = "the adopted database's rows differed from the hub's"
	// CauseDiffered is that of what a node had before a repair replaced it.
	CauseDiffered = "the node's rows differed from the hub's"
)

// Remedy is one way to settle a reject, or all of one cause.
type Remedy struct {
	// Purpose says what it does, in a phrase.
	Purpose string `json:"purpose"`
	// Verb is "retry", "edit", "discard", or for a held reject, "show".
	Verb       string     `json:"verb"`
	Correction Correction `json:"correction,omitzero"`
	// WithHeld extends it to the rejects that are held behind.
	WithHeld bool `json:"with_held,omitempty"`
	// Split takes the reject apart first.
	Split bool `json:"split,omitempty"`
	// Blank is set if the operator has yet to put a value in place of VALUE.
	Blank bool `json:"blank,omitempty"`
	// Of is the reject to act on, where that is another: the one that holds this.
	Of int64 `json:"of,omitempty"`
}

// Remedies suggests how to settle a reject, the likeliest way first. changes
// may be nil, for remedies that suit every reject of its cause, and held counts
// the rejects behind it.
func Remedies(r Reject, changes []Change, held int) (remedies []Remedy) {
	discard := Remedy{Purpose: "give it up", Verb: "discard"}
	switch {
	case r.State.Closed():
		return nil
	case r.HeldBy != nil:
		return []Remedy{{Purpose: "settle what it waits behind", Verb: "show", Of: *r.HeldBy}, discard}
	case r.Site == AtNode:
		discard.Purpose = "let the node do without those rows"
		again := retry("send the rows again, once they or the node's constraint are put right", Correction{})
		return []Remedy{again, discard}
	case r.Kind == Fork:
		discard.Purpose = "close it, if the hub has all of it"
	}
	for _, remedy := range general(r) {
		if remedy.Correction.Renumber && (r.FixedKey || r.Kind == Collision && !renumbers(changes)) {
			continue
		}
		remedy.WithHeld = remedy.Correction.Renumber && held > 0 // their keys come from the same source
		remedies = append(remedies, remedy)
	}
	if r.Parts >= 2 && r.Kind != Fork {
		split := Remedy{Purpose: "take its commits apart, and apply those that can be", Verb: "retry", Split: true}
		remedies = append(remedies, split)
	}
	if changes != nil {
		remedies = append(remedies, particular(r, changes)...)
	}
	remedies = append(remedies, discard)
	if held > 0 {
		discard.Purpose, discard.WithHeld = "give it up, and all that is held behind it", true
		remedies = append(remedies, discard)
	}
	return remedies
}

func retry(purpose string, c Correction) Remedy {
	return Remedy{Purpose: purpose, Verb: "retry", Correction: c}
}

// general returns the retries that can mend the reject's cause, whatever its changes are.
func general(r Reject) []Remedy {
	if remedies := remediesAfterRestore(r); remedies != nil {
		return remedies
	}
	switch {
	case r.Kind == Fork:
		return []Remedy{retry("apply it, if the hub has none of it", Correction{Approve: true})}
	case r.Cause == CauseOrphaned, r.Cause == CauseOversized, r.Cause == CauseTableGone, r.Cause == CauseMalformed:
		return nil
	case r.Cause == CauseAdopted:
		return []Remedy{
			retry("it is the same row: keep what the hub has", Correction{Prefer: PreferHub}),
			retry("it is the same row: take what the node had", Correction{Prefer: PreferNode}),
			retry("it is another row: give it a new key", Correction{Renumber: true}),
		}
	case r.Cause == CauseDiffered:
		return []Remedy{retry("bring back what the node had", Correction{Prefer: PreferNode})}
	case r.Cause == CauseRevoked:
		return []Remedy{retry("apply it, if it is the node's own user's work", Correction{})}
	case r.Cause == CauseAfterRevocation:
		return []Remedy{retry("apply it, if you are sure that no thief wrote it", Correction{Approve: true})}
	case r.Kind == Conflict:
		return forConflict(r.Cause)
	case r.Kind == Collision:
		return []Remedy{retry("give the node's rows new keys", Correction{Renumber: true})}
	case r.Kind == Denied:
		return []Remedy{retry("allow it this once", Correction{Approve: true})}
	case r.Kind == Schema:
		return []Remedy{retry("apply it without the columns that are gone", Correction{Approve: true})}
	}
	return []Remedy{retry("try again, once the hub's data or rules allow it", Correction{})}
}

func forConflict(cause string) []Remedy {
	// A cause that is about a row which the change only names has "the row of TABLE that …".
	namesRow := strings.Contains(cause, "the row of ")
	switch {
	case strings.HasSuffix(cause, CauseKeyReused):
		return []Remedy{retry("apply it, if the row that has the key now is the same one", Correction{Approve: true})}
	case cause == CauseDeleted:
		return []Remedy{retry("do without that update, and apply the rest", Correction{Prefer: PreferHub})}
	case cause == CauseMoved:
		return []Remedy{retry("do without that delete, and apply the rest", Correction{Prefer: PreferHub})}
	case namesRow && strings.HasSuffix(cause, " at the hub"):
		return []Remedy{retry("apply it, though the row that it names is gone", Correction{Approve: true})}
	case namesRow:
		return []Remedy{retry("apply it, if the row that it names is the same one", Correction{Prefer: PreferNode})}
	case strings.HasPrefix(cause, "it was deleted and inserted again"):
		return []Remedy{
			retry("it is the same row", Correction{Approve: true}),
			retry("it is another row: give it a new key", Correction{Renumber: true}),
		}
	case strings.HasPrefix(cause, "a trigger on "):
		return []Remedy{retry("apply it, if no trigger made that change", Correction{Approve: true})}
	case cause == CauseTogether:
		return []Remedy{retry("apply it without those changes", Correction{Prefer: PreferNode})}
	}
	return []Remedy{
		retry("let the node's change win", Correction{Prefer: PreferNode}),
		retry("keep what the hub has, and apply the rest", Correction{Prefer: PreferHub}),
	}
}

// renumbers reports whether a new key may mend the change that failed: it is not known,
// or inserts a row whose key is one integer.
func renumbers(changes []Change) bool {
	at := slices.IndexFunc(changes, func(c Change) bool { return c.Failed })
	if at < 0 {
		return true
	}
	_, err := strconv.ParseInt(changes[at].Key, 10, 64)
	return changes[at].Op == "insert" && err == nil
}

// particular returns the remedies that name the change that failed.
func particular(r Reject, changes []Change) (remedies []Remedy) {
	if at := slices.IndexFunc(changes, func(c Change) bool { return c.Failed }); at >= 0 {
		failed := changes[at]
		target := Target{Change: failed.Number}
		if failed.Op != "request" && plain(failed.Table) && plain(failed.Key) {
			target = Target{Table: failed.Table, Key: &failed.Key}
		}
		culprit := slices.IndexFunc(failed.Columns, func(c Column) bool { return c.Clash && c.Wrote != nil && !c.Gone })
		if strings.HasSuffix(r.Cause, CauseKeyReused) && len(r.Columns) == 0 {
			culprit = -1 // it is the row that is wrong, and no value
		}
		if culprit >= 0 && value.Printable(failed.Columns[culprit].Name) == failed.Columns[culprit].Name {
			edit := Edit{Target: target, Column: failed.Columns[culprit].Name, Value: Literal{"VALUE"}}
			another := retry("apply it with another value", Correction{Set: []Edit{edit}})
			another.Blank = true
			remedies = append(remedies, another)
		}
		if r.Changes > 1 && !failed.BuiltOn {
			remedies = append(remedies, retry("apply it without that change", Correction{Skip: []Target{target}}))
		}
	}
	return append(remedies, Remedy{Purpose: "correct it in your editor", Verb: "edit"})
}

// Command returns the remedy as a line for a POSIX shell. selection is the
// arguments that pick its rejects: an id, or filters.
func (r Remedy) Command(selection ...string) string {
	if r.Of != 0 {
		selection = []string{fmt.Sprint(r.Of)}
	}
	words := slices.Concat([]string{"satchel", "rejects", r.Verb}, selection, r.Correction.Flags())
	if r.Split {
		words = append(words, "--split")
	}
	if r.WithHeld {
		words = append(words, "--with-held")
	}
	return Shell(words...)
}

// Flags returns the correction as the flags of `rejects retry`. They are for
// people to read: a value that is not short text is spelled as SQL would.
func (c Correction) Flags() (flags []string) {
	for _, e := range c.Set {
		text, isText := e.Value.Value.(string)
		if !isText || len(text) > longValue {
			text = e.Value.String()
		}
		if e.Value.Value == nil {
			flags = append(flags, "--null", e.String()+"."+e.Column)
		} else {
			flags = append(flags, "--set", e.String()+"."+e.Column+"="+text)
		}
	}
	for _, target := range c.Skip {
		flags = append(flags, "--skip", target.String())
	}
	if c.Prefer != "" {
		flags = append(flags, "--prefer", string(c.Prefer))
	}
	if c.Renumber {
		flags = append(flags, "--renumber")
	}
	if c.Approve {
		flags = append(flags, "--approve")
	}
	return flags
}

// Shell joins words into a line in which a POSIX shell finds the same words and
// nothing to run. Control characters are spelled out, so it is safe to show.
func Shell(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !plain(word) {
			quoted[i] = "'" + strings.ReplaceAll(value.Printable(word), "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// plain reports whether text is short, and means nothing to a shell.
func plain(text string) bool {
	return text != "" && len(text) <= 100 && text[0] != '=' && only(text, wordCharacters+"-.,:/@=+")
}

const wordCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

func only(text, characters string) bool { return strings.TrimLeft(text, characters) == "" }
