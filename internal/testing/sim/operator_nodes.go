package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
)

// This file has what operators do to nodes, beside revoking them.

// pause stops a node's work, or lets it go on.
func (w *world) pause() {
	node := pick(w.dice, nodeNames...)
	order := (*office.Nodes).Pause
	verb := "paused"
	if w.model.everPaused.has(node) && w.dice.chance(70) {
		order = (*office.Nodes).Resume
		verb = "resumed"
	}
	w.trace("%s is %s", node, verb)
	w.model.everPaused |= nodeSet(node)
	w.runUntilDone(func(ctx context.Context) error { return order(w.hub.Nodes, ctx, node) })
}

func (w *world) resumeAll() {
	for _, node := range nodeNames {
		if w.model.everPaused.has(node) {
			must(w.hub.Nodes.Resume(w.ctx, node))
		}
	}
}

// rekey gives a site a new key. That is a fork without a copy.
func (w *world) rekey() {
	s := w.sites[w.dice.IntN(len(nodeNames))]
	if (w.model.forked | w.model.everPaused).has(s.name) {
		return
	}
	w.trace("%s gets a new key", s.file)
	ticket := get(w.hub.Nodes.Rekey(w.ctx, time.Hour, s.name))
	options := client.JoinOptions{Options: w.clientOptions()}
	options.Via = w.url()
	s.close()
	must(get(client.Join(w.ctx, ticket.Text, w.path(s.file), options)).Close())
	w.openSite(s)
	w.model.forked |= nodeSet(s.name)
	w.hubBackup, s.backup = nil, nil // both have the key that is ended
	w.checkSite(s)
}

// nodeSQL makes the table in which a node notes each request that it has run.
const nodeSQL = "CREATE TABLE IF NOT EXISTS calls (token TEXT)"

// call is a request of the hub's to a node.
type call struct {
	id    int64
	token string
	site  *site
	// restoredIn is the model's, when the call was made.
	restoredIn int
}

func (w *world) callNode() {
	s := w.sites[w.dice.IntN(len(nodeNames))]
	token := fmt.Sprint("call ", w.step)
	w.trace("the hub makes %s to %s", token, s.name)
	id := get(w.hub.Nodes.Request(w.ctx, s.name, "note_call", map[string]any{"token": token}))
	if slices.ContainsFunc(w.calls, func(c call) bool { return c.id == id }) {
		fail("%s has the id of an earlier call, %d", token, id)
	}
	w.calls = append(w.calls, call{id, token, s, w.model.restoredIn})
}

func (w *world) checkCallsAt(s *site) {
	if len(w.calls) == 0 {
		return
	}
	if twice := s.app.texts("SELECT token AS text FROM calls GROUP BY token HAVING count(*) > 1"); len(twice) > 0 {
		fail("exactly once: %s has run %s more than once", s.file, twice)
	}
}

// unansweredCall names a call that the hub has no answer to, or that its site has not run, if there is one.
func (w *world) unansweredCall() string {
	for _, r := range get(w.hub.Nodes.Requests(w.ctx)) {
		if r.State == "pending" {
			return fmt.Sprintf("no blocking: call %d has no answer", r.ID)
		}
	}
	for _, c := range w.calls {
		restoredSince := c.restoredIn != w.model.restoredIn
		sound := slices.Contains(w.sites, c.site) && !w.model.forked.has(c.site.name) && !restoredSince
		if sound && !slices.Contains(c.site.app.texts("SELECT token AS text FROM calls"), c.token) {
			return fmt.Sprintf("nothing is lost: %s has not run %s", c.site.file, c.token)
		}
	}
	return ""
}
