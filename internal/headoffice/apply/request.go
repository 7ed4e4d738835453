package apply

import (
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// maxResults bounds the bytes of the results of one attempt, and so of one transaction.
const maxResults = 64 << 20

// bindRequest finds a node's request and its arguments, with new keys for old.
func (w *nodeWork) bindRequest(tx *Transaction, c txfile.Change) (*plan.Request, map[string]any, error) {
	name, _ := c.New[0].(string)
	request := w.session.Plan.Requests[name]
	if request == nil || request.AtNode {
		return nil, nil, failRequest(rejects.Request, c, "the hub has no such request")
	}
	text := c.New[1]
	if tx.correction.Particular() {
		text = withoutUnknownNulls(text, request.Args)
	}
	args, err := protocol.BindArgs(text, request.Args, w.node.Name)
	if err != nil {
		return nil, nil, failRequest(rejects.Request, c, err.Error())
	}
	for arg, table := range request.Holds {
		if key, err := w.catalog.canonicalKey(w.catalog.tables[table], []any{args[arg]}); err == nil { // else checkHolds refuses it
			args[arg] = key[0]
		}
		args[arg] = w.renumbering.Key(tx.writer, table, args[arg])
	}
	return request, args, nil
}

// withoutUnknownNulls drops the unknown arguments that are NULL, which is how an
// operator takes out a mistyped one.
func withoutUnknownNulls(text any, known []string) any {
	args, err := protocol.DecodeArgs(text)
	if err != nil {
		return text
	}
	maps.DeleteFunc(args, func(name string, v any) bool { return v == nil && !slices.Contains(known, name) })
	kept, _ := protocol.EncodeArgs(args) // values always encode
	return kept
}

func failRequest(kind rejects.Kind, c txfile.Change, cause string) *failure {
	cause = fmt.Sprintf("request %s: %s", value.Show(c.New[0]), cause)
	return &failure{kind: kind, message: cause, cause: cause}
}

func (a *attempt) runRequest(c txfile.Change) error {
	request, args, err := a.work.bindRequest(a.tx, c)
	if err == nil {
		err = a.flushAndDropRows()
	}
	if err == nil {
		err = a.authorise(c, request, args)
	}
	if err != nil {
		return err
	}
	var result string
	err = a.runSQL(history.Requested, func() (err error) {
		result, err = protocol.Perform(a.session.requestRunner(), request.SQL, args)
		return requestRefused(err, c)
	})
	if err != nil {
		return err
	}
	a.results += len(result)
	if a.results > maxResults {
		return failRequest(rejects.Request, c, "the results of its transaction's requests are over 64 MiB together")
	}
	a.authority.DropCachedRows()
	id, _ := c.Key[0].(int64)
	return a.work.notifyAbout(a.tx.writer, protocol.Notice{Result: &protocol.Result{ID: id, State: protocol.Done, Result: result}})
}

func (a *attempt) authorise(c txfile.Change, request *plan.Request, args map[string]any) error {
	for _, arg := range slices.Sorted(maps.Keys(request.Holds)) {
		if err := a.checkHolds(c, a.catalog.tables[request.Holds[arg]], arg, args); err != nil {
			return err
		}
	}
	allowed, err := protocol.Allowed(a.session.requestRunner(), request.Allow, args)
	if err == nil && !allowed {
		return a.tx.unlessApproved(failRequest(rejects.Denied, c, "this node is not allowed it"))
	}
	return requestRefused(err, c)
}

// checkHolds fails a request unless an argument names a row that the node holds, and
// that is still the row which it meant.
func (a *attempt) checkHolds(c txfile.Change, t *table, arg string, args map[string]any) error {
	fail := func(kind rejects.Kind, format string) *failure {
		f := failRequest(kind, c, fmt.Sprintf(format, fmt.Sprintf("the row of %s that its argument %s names", t.nodeName, arg)))
		f.table = t.Label
		return f
	}
	key, err := a.catalog.canonicalKey(t, []any{args[arg]})
	if engine.Trouble(err) != nil {
		return err
	}
	holds := false
	isKey := err == nil && key[0] != nil
	if isKey {
		args[arg] = key[0] // the SQL gets the very key that was checked
		holds, err = a.authority.HoldsKey(t.Table, key, true)
		if err != nil {
			return err
		}
	}
	if !holds {
		if err := a.tx.unlessApproved(fail(rejects.Denied, "this node does not hold %s")); err != nil {
			return err
		}
	}
	if !isKey || a.tx.patch.SetsArgument(a.number, arg) {
		return nil
	}
	r, err := a.getRow(t, key, nil) // the lock keeps the row what it is
	if err != nil {
		return err
	}
	n, err := a.endNews(t, key)
	switch {
	case err != nil:
		return err
	case (n.moved || n.followed) && r == nil:
		return a.tx.unlessApproved(fail(rejects.Conflict, "%s was given another key at the hub"))
	case n.ended && r == nil:
		return a.tx.unlessApproved(fail(rejects.Conflict, "%s was deleted at the hub"))
	}
	return a.tx.checkMeant(t, key, n, func(cause string) *failure { return fail(rejects.Conflict, cause) })
}

func requestRefused(err error, c txfile.Change) error {
	err = refused(err, nil, nil)
	if f := asFailure(err); f != nil {
		prefix := "request " + value.Show(c.New[0]) + ": "
		f.kind, f.message, f.cause = rejects.Request, prefix+f.message, prefix+f.cause
	}
	return err
}
