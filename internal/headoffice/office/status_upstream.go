package office

import (
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/headoffice/extract"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/value"
)

// Upstream is the state of a branch's line to the hub above.
type Upstream struct {
	// Node is the branch's name at the hub above.
	Node string `json:"node"`
	// LastSync is zero if the branch has never synced.
	LastSync time.Time `json:"last_sync,omitzero"`
	// Pending counts the transactions that wait for the verdict of the hub above.
	Pending int `json:"pending"`
	// Open counts the rejects that stand open above, of work from the branch or through it.
	Open int `json:"open_rejects"`
	// LowKeys names the tables of whose keys the branch is running out.
	LowKeys []string `json:"low_keys,omitempty"`
	// Stalls say why syncs cannot get on, even while the line works.
	Stalls []Stall `json:"stalls,omitempty"`
}

// describeLine adds what the branch's node half knows.
func (u *Upstream) describeLine(h *Hub) {
	add := func(reason, cause, advice string) {
		cause = value.Printable(fmt.Sprintf("%.*s", maxCause, cause))
		u.Stalls = append(u.Stalls, Stall{Reason: reason, Cause: cause, Advice: advice})
	}
	const askNode = "Run `satchel status` on the branch's database, for the next step."
	node, err := extract.ReadNodeStatus(h.rules.Database, h.options.Extend)
	if err != nil {
		add("fault", err.Error(), askNode)
		return
	}
	u.Node = node.Node
	u.LastSync = node.LastSync
	u.Pending = node.Pending
	u.Open = node.Rejects
	if node.State != ledger.Active {
		add("refused", "at the hub above, this branch is "+node.State, "Ask the operators of the hub above.")
	}
	if node.Problem != "" {
		add("fault", node.Problem, askNode)
	}
	if node.Refusal != "" {
		add("set-aside", "changes from above are set aside: "+node.Refusal, askNode)
	}
	if node.Offered != 0 {
		add("held", fmt.Sprintf("changes from above wait for schema version %d to be let in", node.Offered), askNode)
	}
}
