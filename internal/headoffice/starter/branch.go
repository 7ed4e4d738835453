package starter

import (
	"fmt"

	"github.com/satchel/satchel/internal/headoffice/rules"
)

const branchRules = `# This database is a node, and these rules make it a branch: a hub for further nodes.
# "satchel hub setup" checks this file and installs it; run it after each edit.

database: %s

# mailbox: mailbox                # where the files of the branch's own nodes wait
# url: https://shop.example.com   # where those nodes reach "satchel hub serve"
# upstream: live                  # when "satchel hub serve" syncs with the hub above:
#                                 # live, an interval such as 15m, a cron expression, or off

# With no tables here, the branch passes on all that it holds, under the rights and merge
# rules of the hub above, and follows that hub's changes by itself. To pass on less, list
# the tables that nodes are to have:
#
# tables:
#   customer: {send: {param: region, by: region_id}, omit: [notes]}
#   price: {send: all, accept: none}
`

// ForBranch returns the first rules of a database that is a node. database is the setting of that name.
func ForBranch(database string) File {
	return File{Text: fmt.Appendf(nil, branchRules, rules.Quote(database)), Branch: true}
}
