package office

import (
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

// checkBranchSetup refuses a change of schema at a branch, and a branch that would be its own hub.
func checkBranchSetup(file *rules.File, above *engine.Upstream, options SetupOptions) error {
	if options.Migration != "" || options.Tool != nil || len(options.Renamed)+len(options.Dropped) > 0 {
		return errMigrateAtBranch
	}
	const loop = "`%s` is where this database reaches the hub above, which would make a loop of hubs; " +
		"give the branch %s of its own"
	for _, address := range above.Addresses {
		leadsThere := func(other string) bool { return isSamePlace(address, other) }
		if slices.ContainsFunc(file.URLs, leadsThere) {
			return &rules.Error{Path: file.Path, Message: fmt.Sprintf(loop, "url", "an address")}
		}
		if leadsThere(file.Mailbox) {
			return &rules.Error{Path: file.Path, Message: fmt.Sprintf(loop, "mailbox", "a folder or a bucket")}
		}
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
