package plan

import (
	"slices"

	"github.com/satchel/satchel/internal/db/atnode"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// requestUsages returns the places of a request's `sql` and `allow`.
func requestUsages(q rules.Request) (sql, allow usage) {
	parameters := slices.Concat(q.Args, []string{"node"})
	return usage{what: "request " + q.Name, line: q.SQL.Line, parameters: parameters},
		usage{what: "`allow` of request " + q.Name, line: q.Allow.Line, parameters: parameters}
}

// bindRequests checks the SQL of those that run at the hub; bindNodeRequests does the rest.
func (b *binder) bindRequests() {
	for _, q := range b.file.Requests {
		request := &Request{Args: q.Args, SQL: q.SQL.Value, AtNode: q.AtNode}
		if !sameName(q.Allow.Value, "all") {
			request.Allow = q.Allow.Value
		}
		if b.plan.Requests == nil {
			b.plan.Requests = map[string]*Request{}
		}
		b.plan.Requests[q.Name] = request
		if q.AtNode {
			continue
		}
		sql, allow := requestUsages(q)
		b.checkScript(sql, request.SQL)
		if request.Allow != "" {
			request.Allow, _, _ = b.checkQuery(allow, request.Allow)
		}
		if len(q.Holds) > 0 {
			request.Holds = map[string]txfile.TableID{}
		}
		for _, e := range q.Holds {
			d := b.findSentTable(e.Value, e.Line)
			if d != nil && len(d.Key) != 1 {
				b.faults.Add(e.Line, "the key of %s has %d columns, which one argument cannot give; check the caller with `allow: QUERY`", d.Label, len(d.Key))
			} else if d != nil {
				request.Holds[e.Name] = d.ID
			}
		}
	}
}

// bindNodeRequests compiles those that run at nodes on a model of one.
func (b *binder) bindNodeRequests(model atnode.Model) {
	for _, q := range b.file.Requests {
		if !q.AtNode {
			continue
		}
		inspect := func(use usage, sql string) (writes bool) {
			statement, err := model.Inspect(sql)
			if err != nil {
				b.faults.Add(use.line, "%s does not compile at a node: %v; use SQLite's SQL, and the names that nodes have", use.what, err)
				return false
			}
			return statement.Writes
		}
		request := b.plan.Requests[q.Name]
		sql, allow := requestUsages(q)
		for _, statement := range b.checkStatements(sql, schema.NodeDialect, request.SQL) {
			inspect(sql, statement)
		}
		if request.Allow != "" {
			var ok bool
			request.Allow, ok = b.checkOneStatement(allow, schema.NodeDialect, request.Allow)
			writes := ok && inspect(allow, request.Allow)
			if writes {
				b.faults.Add(allow.line, "%s may only read; write a SELECT", allow.what)
			}
		}
		if b.plan.Node.Requests == nil {
			b.plan.Node.Requests = map[string]schema.Procedure{}
		}
		b.plan.Node.Requests[q.Name] = schema.Procedure{Args: q.Args, Allow: request.Allow, SQL: request.SQL}
	}
}
