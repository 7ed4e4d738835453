package office

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/headoffice/starter"
)

var errMigrateAtBranch = errors.New("a branch gets its schema from the hub above, and follows it by itself; " +
	"run the migration at the top, with `satchel hub migrate` there, and change the branch's own tables with any tool")

const noTablesAtFormerBranch = "the database is no longer a branch, so rules without tables would take them all " +
	"from its nodes; list the tables with their merge rules, for which `satchel hub init DATABASE --all` makes a start"

// draftBranchRules is draftRules for a database that is a node.
func draftBranchRules(above *engine.Upstream, database string, choice starter.Choice) (starter.File, error) {
	if above.Terms == nil {
		return starter.File{}, plan.ErrNoTerms
	}
	if len(choice.Tables) > 0 || choice.Logins {
		return starter.File{}, errors.New("the database is a node, and as a branch it passes on all that it holds; " +
			"run `satchel hub init` with the database alone, and list tables in the rules if nodes are to have less")
	}
	return starter.ForBranch(database), nil
}

// checkBranchSetup refuses a change of schema at a branch, and a branch that would be its own hub. It comes before
// anything is written to the mailbox.
func (h *Hub) checkBranchSetup(ctx context.Context, options SetupOptions) error {
	var above *engine.Upstream
	err := retryTransient(ctx, func() error {
		tx, err := h.store.db.Begin(ctx, engine.Read)
		if err != nil {
			return err
		}
		defer tx.Rollback()
		above, err = engine.AboveOf(tx)
		return err
	})
	if err != nil || above == nil {
		return err
	}
	if options.Migration != "" || options.Tool != nil || len(options.Renamed)+len(options.Dropped) > 0 {
		return errMigrateAtBranch
	}
	return checkNoLoop(h.rules, above)
}

// checkNoLoop refuses an address of the branch's that is one by which it reaches the hub above.
func checkNoLoop(file *rules.File, above *engine.Upstream) error {
	const loop = "`%s` is that of the hub above, which would make a loop of hubs; give the branch %s of its own"
	leadsAbove := func(own string) bool {
		return isSamePlace(own, file.Upstream.Via) ||
			slices.ContainsFunc(above.Addresses, func(address string) bool { return isSamePlace(own, address) })
	}
	if slices.ContainsFunc(file.URLs, leadsAbove) {
		return &rules.Error{Path: file.Path, Message: fmt.Sprintf(loop, "url", "an address")}
	}
	if leadsAbove(file.Mailbox) {
		return &rules.Error{Path: file.Path, Message: fmt.Sprintf(loop, "mailbox", "a folder or a bucket")}
	}
	return nil
}

// isSamePlace reports whether two URLs are alike, or two paths lead to one folder.
func isSamePlace(a, b string) bool {
	if strings.TrimRight(a, "/") == strings.TrimRight(b, "/") {
		return true
	}
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
