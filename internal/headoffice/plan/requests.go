package plan

import (
	"slices"

	"github.com/satchel/satchel/internal/db/atnode"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// requestUsages returns the usages of a request's `sql` and `allow`.
func requestUsages(entry rules.Request) (sql, allow usage) {
	parameters := slices.Concat(entry.Args, []string{"node"})
	sql = usage{what: "request " + entry.Name, line: entry.SQL.Line, parameters: parameters}
	allow = usage{what: "`allow` of request " + entry.Name, line: entry.Allow.Line, parameters: parameters}
	return sql, allow
}

// bindRequests sets Requests, and checks those that run at the hub. bindNodeRequests checks the others.
func (b *binder) bindRequests() {
	for _, entry := range b.file.Requests {
		request := &Request{Args: entry.Args, SQL: entry.SQL.Value, AtNode: entry.AtNode}
		if !sameName(entry.Allow.Value, "all") {
			request.Allow = entry.Allow.Value
		}
		if b.plan.Requests == nil {
			b.plan.Requests = map[string]*Request{}
		}
		b.plan.Requests[entry.Name] = request
		if !entry.AtNode {
			b.bindHubRequest(entry, request)
		}
	}
}

// bindHubRequest compiles a request's SQL at the hub, and finds the tables of its `holds`.
func (b *binder) bindHubRequest(entry rules.Request, request *Request) {
	sql, allow := requestUsages(entry)
	b.checkScript(sql, request.SQL)
	if request.Allow != "" {
		request.Allow, _, _ = b.checkQuery(allow, request.Allow)
	}
	if len(entry.Holds) > 0 {
		request.Holds = map[string]txfile.TableID{}
	}
	for _, e := range entry.Holds {
		d := b.findSentTable(e.Value, e.Line)
		if d == nil {
			continue
		}
		if len(d.Key) != 1 {
			b.faults.Add(e.Line, "the key of %s has %d columns, which one argument cannot give; "+
				"check the caller with `allow: QUERY`", d.Label, len(d.Key))
			continue
		}
		request.Holds[e.Name] = d.ID
	}
}

// bindNodeRequests compiles the requests that run at nodes on the model, and adds them to the nodes' schema.
func (b *binder) bindNodeRequests(model atnode.Model) {
	for _, entry := range b.file.Requests {
		if !entry.AtNode {
			continue
		}
		request := b.plan.Requests[entry.Name]
		sql, allow := requestUsages(entry)
		for _, statement := range b.checkStatements(sql, schema.NodeDialect, request.SQL) {
			b.compileAtNode(model, sql, statement)
		}
		if request.Allow != "" {
			request.Allow = b.checkNodeQuery(model, allow, request.Allow)
		}
		if b.plan.Node.Requests == nil {
			b.plan.Node.Requests = map[string]schema.Procedure{}
		}
		b.plan.Node.Requests[entry.Name] = schema.Procedure{Args: entry.Args, Allow: request.Allow, SQL: request.SQL}
	}
}

// checkNodeQuery checks SQL that must be one query at a node, and returns it fit to stand in brackets.
func (b *binder) checkNodeQuery(model atnode.Model, use usage, sql string) string {
	sql, ok := b.checkOneStatement(use, schema.NodeDialect, sql)
	if !ok {
		return sql
	}
	writes := b.compileAtNode(model, use, sql)
	if writes {
		b.faults.Add(use.line, "%s may only read; write a SELECT", use.what)
	}
	return sql
}

// compileAtNode reports whether a statement writes. It records a fault if the statement does not compile.
func (b *binder) compileAtNode(model atnode.Model, use usage, sql string) (writes bool) {
	statement, err := model.Inspect(sql)
	if err != nil {
		b.faults.Add(use.line, "%s does not compile at a node: %v; use SQLite's SQL, and the names that nodes have",
			use.what, err)
		return false
	}
	return statement.Writes
}
