package plan

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/schema"
)

// This file fits a branch's rules to what the branch holds and may do.

// setUpBranch is Bind at a branch.
func setUpBranch(tx engine.Tx, in Input, above *engine.Upstream) (*Plan, []string, error) {
	if above.Terms == nil {
		return nil, nil, ErrNoTerms
	}
	own := in.Rules.Narrowing()
	check := &branchCheck{above: above, faults: rules.Faults{Path: in.Rules.Path}}
	if in.Previous != nil && in.Previous.Branch != nil {
		check.refuseFormerNames(own, in.Previous.Branch.Written, in.Unedited)
	}
	if check.faults.Err() == nil {
		check.checkFile(in.Rules)
	}
	if err := check.faults.Err(); err != nil {
		return nil, nil, err
	}
	addUnlisted(own, above.Schema)
	p, warnings, err := bindBranch(tx, in, above, own)
	if err != nil {
		return nil, nil, err
	}
	p.Branch = &Branch{Rules: own, Above: above.Schema, Written: above.Schema}
	return p, warnings, nil
}

// bindBranch binds a branch's own rules, which it does not change.
func bindBranch(tx engine.Tx, in Input, above *engine.Upstream, own *rules.Narrowing) (*Plan, []string, error) {
	db, err := describeBranch(tx, above.Schema)
	if err != nil {
		return nil, nil, err
	}
	b := newBinder(tx, in, db)
	b.above = above
	b.file = &rules.File{Lists: own.Lists, Requests: own.Requests, NodeSQL: own.NodeSQL}
	for _, entry := range own.Tables {
		if sent := above.Schema.Named(entry.Name); sent != nil {
			b.file.Tables = append(b.file.Tables, withinTerms(entry, above.Terms.Table(sent.ID)))
		}
	}
	return b.run(b.branchPasses())
}

// addUnlisted gives rules that list no tables an entry for each table from above.
func addUnlisted(own *rules.Narrowing, above *schema.NodeSchema) {
	if own.ListsTables {
		return
	}
	for _, sent := range above.Tables {
		if schema.Find(own.Tables, sent.Name, func(t rules.Table) string { return t.Name }) < 0 {
			own.Tables = append(own.Tables, own.ByDefault(sent.Name))
		}
	}
}

// withinTerms returns an entry of `tables` without the rights that the branch lacks.
func withinTerms(entry rules.Table, terms schema.TableTerms) rules.Table {
	entry.Accept.Value &= rules.Accept(terms.Accept)
	entry.Bits = 0 // the terms say how keys are leased
	if terms.UploadOnly {
		entry.Send = nil
	}
	return entry
}

// branchCheck finds what a branch's rules may not say.
type branchCheck struct {
	above  *engine.Upstream
	faults rules.Faults
}

const (
	decidedAbove = "`%s` cannot apply at a branch, whose tables, keys and values are those of the hub above; " +
		"remove it here, and ask for it there"
	sameRequestAbove = "the hub above has a request %s too; give this one another name"
	grantsMore       = "; a branch passes on no more than it has, so remove that here, or ask for it at the hub above"
)

func (c *branchCheck) checkFile(file *rules.File) {
	c.refuseKey("framework", file.Framework.Line)
	c.refuseKey("node_sqlite", file.NodeSQLite.Line)
	c.refuseKey("types", firstLine(file.Types))
	c.checkKeys(&file.Defaults)
	if file.Defaults.Local {
		c.faults.Add(file.Defaults.Line, decidedAbove, "send: local")
	}
	for i := range file.Tables {
		c.checkKeys(&file.Tables[i])
		c.checkTable(&file.Tables[i])
	}
	for _, request := range file.Requests {
		if definesRequest(c.above, request.Name) {
			c.faults.Add(request.Line, sameRequestAbove, request.Name)
		}
	}
}

func definesRequest(above *engine.Upstream, name string) bool {
	_, atHub := above.Terms.Requests[name]
	_, atNode := above.Schema.Requests[name]
	return atHub || atNode
}

// checkKeys refuses the keys of a table, or of `defaults`, that only the top can state.
func (c *branchCheck) checkKeys(entry *rules.Table) {
	c.refuseKey("as", entry.As.Line)
	c.refuseKey("query", entry.Query.Line)
	c.refuseKey("ids", entry.IDsLine)
	c.refuseKey("types", firstLine(entry.Types))
	c.refuseKey("fill", firstLine(entry.Fill))
	c.refuseKey("instead", firstLine(entry.Instead))
	c.refuseKey("rename", firstLine(entry.Rename))
	c.refuseKey("compute", firstLine(entry.Compute))
	if len(entry.Key) > 0 {
		c.refuseKey("key", entry.Key[0].Line)
	}
}

// refuseKey refuses a key if the file has it, which is if line is not 0.
func (c *branchCheck) refuseKey(key string, line int) {
	if line != 0 {
		c.faults.Add(line, decidedAbove, key)
	}
}

func firstLine(entries []rules.Entry[string]) int {
	if len(entries) == 0 {
		return 0
	}
	return entries[0].Line
}

func (c *branchCheck) checkTable(entry *rules.Table) {
	sent := c.above.Schema.Named(entry.Name)
	isLocal := slices.ContainsFunc(c.above.Schema.Local, func(l schema.Local) bool {
		return sameName(l.Table.Name, entry.Name)
	})
	switch {
	case isLocal:
		c.faults.Add(entry.Line, "table %s is local, so every node below gets it, without rows; remove it here",
			entry.Name)
	case sent == nil:
		held := collect(c.above.Schema.Tables, (*schema.Table).FullName)
		c.faults.Add(entry.Line, "the hub above sends no table %q, and a branch passes on only what it is sent; %s",
			entry.Name, rules.Suggest(entry.Name, held))
	case entry.Local:
		c.faults.Add(entry.Line, decidedAbove, "send: local")
	default:
		terms := c.above.Terms.Table(sent.ID)
		c.checkRights(entry, terms)
		c.checkColumns(entry, sent, terms)
	}
}

// checkRights refuses what the table itself grants beyond the terms. What `defaults` grants is cut down to them.
func (c *branchCheck) checkRights(entry *rules.Table, terms schema.TableTerms) {
	checkAccept := func(accept rules.Accept, line int) {
		if accept&^rules.Accept(terms.Accept) != 0 && line != 0 && !entry.Inherited[line] {
			c.faults.Add(line, "the hub above gives table %s only `accept: %s`"+grantsMore,
				entry.Name, rules.Accept(terms.Accept))
		}
	}
	checkAccept(entry.Accept.Value, entry.Accept.Line)
	for _, rule := range entry.Send {
		if rule.Accept != rules.All {
			checkAccept(rule.Accept, rule.Line)
		}
		if terms.UploadOnly && !entry.Inherited[rule.Line] {
			c.faults.Add(rule.Line, "table %s is upload-only above, so the branch holds no rows to send; "+
				"write `send: upload-only`", entry.Name)
		}
	}
}

func (c *branchCheck) checkColumns(entry *rules.Table, sent *schema.Table, terms schema.TableTerms) {
	for _, name := range entry.Writable {
		if at := sent.Column(name.Value); at >= 0 && slices.Contains(terms.Readonly, sent.Columns[at].ID) {
			c.faults.Add(name.Line, "%s.%s is read-only above"+grantsMore, entry.Name, name.Value)
		}
	}
	for _, e := range entry.Merge {
		at := sent.Column(e.Name)
		if at < 0 || entry.Inherited[e.Line] {
			continue
		}
		if rule := terms.Merge[sent.Columns[at].ID].Rule; merge.Commutes(rule) && rule != e.Value.Rule {
			c.faults.Add(e.Line, "the hub above merges %s.%s by %s, which must hold at every level; "+
				"take it out of `merge`", entry.Name, e.Name, rule)
		}
	}
}
