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

// This file runs the requests that nodes queue. A request travels as a change whose Key is the request's id at the
// node, and whose New has the request's name and its encoded arguments.

// maxResults bounds the bytes of the results of one attempt, and so of one transaction.
const maxResults = 64 << 20

// bindRequest finds a node's request and its arguments. An argument that names a renumbered row gets the new key.
func (w *nodeWork) bindRequest(tx *Transaction, c txfile.Change) (*plan.Request, map[string]any, error) {
	name, _ := c.New[0].(string)
	request := w.session.Plan.Requests[name]
	if request == nil || request.AtNode || request.Above && w.branch() == nil {
		return nil, nil, failRequest(rejects.Request, c, "the hub has no such request")
	}
	encoded := c.New[1]
	if tx.correction.Particular() {
		encoded = withoutUnknownNulls(encoded, request.Args)
	}
	args, err := protocol.BindArgs(encoded, request.Args, w.node.Name)
	if err != nil {
		return nil, nil, failRequest(rejects.Request, c, err.Error())
	}
	for arg, table := range request.Holds {
		// An argument that cannot be a key stays as it is, and checkHolds refuses it.
		if key, err := w.catalog.canonicalKey(w.catalog.tables[table], []any{args[arg]}); err == nil {
			args[arg] = key[0]
		}
		args[arg] = w.renumbering.Key(tx.writer, table, args[arg])
	}
	return request, args, nil
}

// withoutUnknownNulls drops the unknown arguments that are NULL, which is how an
// operator takes out a mistyped argument.
func withoutUnknownNulls(encoded any, known []string) any {
	args, err := protocol.DecodeArgs(encoded)
	if err != nil {
		return encoded
	}
	maps.DeleteFunc(args, func(name string, v any) bool { return v == nil && !slices.Contains(known, name) })
	kept, _ := protocol.EncodeArgs(args) // Decoded values always encode.
	return kept
}

func failRequest(kind rejects.Kind, c txfile.Change, cause string) *failure {
	cause = fmt.Sprintf("request %s: %s", value.Show(c.New[0]), cause)
	return &failure{kind: kind, message: cause, cause: cause}
}

// runRequest authorises and runs a request, and queues its result for the node.
func (a *attempt) runRequest(c txfile.Change) error {
	request, args, err := a.work.bindRequest(a.tx, c)
	if err != nil {
		return err
	}
	if err := a.flushAndDropRows(); err != nil {
		return err
	}
	if err := a.authoriseRequest(c, request, args); err != nil {
		return err
	}
	if request.Above {
		return a.relayRequest(c, args)
	}
	var result string
	err = a.runSQL(history.Requested, func() (err error) {
		result, err = engine.RunRequest(a.session.requestRunner(), request.SQL, args)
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
	notice := protocol.Notice{Result: &protocol.Result{ID: id, State: protocol.Done, Result: result}}
	return a.work.notifyAbout(a.tx, notice)
}

// authoriseRequest fails a request that breaks its rules `holds` or `allow`.
func (a *attempt) authoriseRequest(c txfile.Change, request *plan.Request, args map[string]any) error {
	for _, arg := range slices.Sorted(maps.Keys(request.Holds)) {
		if err := a.checkHolds(c, a.catalog.tables[request.Holds[arg]], arg, args); err != nil {
			return err
		}
	}
	allowed, err := engine.RequestAllowed(a.session.requestRunner(), request.Allow, args)
	if err != nil {
		return requestRefused(err, c)
	}
	if !allowed {
		return a.tx.unlessApproved(failRequest(rejects.Denied, c, "this node is not allowed it"))
	}
	return nil
}

// rowArgument is an argument of a request that names a row.
type rowArgument struct {
	request txfile.Change
	name    string
	table   *table
}

// fail returns a failure of the request. The %s in format stands for the row that the argument names.
func (r rowArgument) fail(kind rejects.Kind, format string) *failure {
	named := fmt.Sprintf("the row of %s that its argument %s names", r.table.nodeName, r.name)
	f := failRequest(kind, r.request, fmt.Sprintf(format, named))
	f.table = r.table.Label
	return f
}

// checkHolds fails a request unless an argument names a row that the node holds, and
// that is still the row which the node meant.
func (a *attempt) checkHolds(c txfile.Change, t *table, name string, args map[string]any) error {
	const notHeld = "this node does not hold %s"
	arg := rowArgument{request: c, name: name, table: t}
	key, err := a.catalog.canonicalKey(t, []any{args[name]})
	if engine.IgnoreRefusal(err) != nil {
		return err
	}
	if err != nil || key[0] == nil { // No row can have that key.
		return a.tx.unlessApproved(arg.fail(rejects.Denied, notHeld))
	}
	args[name] = key[0] // The SQL gets the very key that is checked.
	holds, err := a.authority.HoldsKey(t.Table, key, true)
	if err != nil {
		return err
	}
	if !holds {
		if err := a.tx.unlessApproved(arg.fail(rejects.Denied, notHeld)); err != nil {
			return err
		}
	}
	if a.tx.patch.SetsArgument(a.number, name) {
		return nil // The operator has chosen the row.
	}
	return a.checkArgumentMeant(arg, key)
}

// checkArgumentMeant fails a request if the row that the node knew by a key has ended.
func (a *attempt) checkArgumentMeant(arg rowArgument, key []any) error {
	t := arg.table
	r, err := a.getRow(t, key, nil) // Reading locks the row, so the answer stays true.
	if err != nil {
		return err
	}
	n, err := a.newsIfEnded(t, key)
	if err != nil {
		return err
	}
	switch {
	case r == nil && (n.moved || n.movedByOwnWork):
		return a.tx.unlessApproved(arg.fail(rejects.Conflict, "%s was given another key at the hub"))
	case r == nil && n.ended:
		return a.tx.unlessApproved(arg.fail(rejects.Conflict, "%s was deleted at the hub"))
	}
	return a.tx.checkSameRowWith(t, key, n, func(cause string) *failure { return arg.fail(rejects.Conflict, cause) })
}

// requestRefused turns the database's refusal of a request's SQL into a failure, and passes on any other error.
func requestRefused(err error, c txfile.Change) error {
	err = wrapRefusal(err, nil, nil)
	if f := asFailure(err); f != nil {
		prefix := "request " + value.Show(c.New[0]) + ": "
		f.kind = rejects.Request
		f.message = prefix + f.message
		f.cause = prefix + f.cause
	}
	return err
}
