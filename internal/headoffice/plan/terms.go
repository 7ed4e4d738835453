package plan

import (
	"encoding/json"
	"hash/crc32"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/txfile"
)

// RecordTerms sets Terms and TermsDigest from the rest of the plan. dialect is the hub's.
func (p *Plan) RecordTerms(dialect sqltext.Dialect) {
	p.Terms = &schema.Terms{Depth: p.Depth, Requests: map[string]schema.RequestTerms{}}
	for _, sent := range p.Node.Tables {
		p.Terms.Tables = append(p.Terms.Tables, p.Table(sent.ID).terms(sent, dialect))
	}
	for name, request := range p.Requests {
		if !request.AtNode {
			p.Terms.Requests[name] = schema.RequestTerms{Args: request.Args, Holds: request.Holds}
		}
	}
	text, _ := json.Marshal(p.Terms) // terms hold nothing that JSON refuses
	p.TermsDigest = max(crc32.ChecksumIEEE(text), 1)
}

// terms returns the terms of a table, which nodes have as sent.
func (t *Table) terms(sent *schema.Table, dialect sqltext.Dialect) schema.TableTerms {
	terms := schema.TableTerms{
		ID:         t.ID,
		Accept:     uint8(t.acceptedByAnyRule()),
		UploadOnly: len(t.Rules) == 0,
		Merge:      map[txfile.ColumnID]schema.MergeTerms{},
		Bits:       t.Bits,
		Rising:     t.Rising,
		Renumber:   t.Renumber,
	}
	for _, f := range slices.Concat(t.KeyFields, t.Fields) {
		switch {
		case f.Readonly:
			terms.Readonly = append(terms.Readonly, f.ID)
		case f.DecidedAbove, f.Merge.Rule == merge.SQL && !runsAtBranch(dialect, f.Merge.SQL):
			terms.Merge[f.ID] = schema.MergeTerms{Rule: merge.SQL}
		case f.Merge.Rule != merge.Reject:
			terms.Merge[f.ID] = schema.MergeTerms(f.Merge)
		}
	}
	isOmitted := func(id txfile.ColumnID) bool { return sent.ColumnByID(id) < 0 }
	for _, group := range t.Together {
		group = slices.DeleteFunc(slices.Clone(group), isOmitted)
		if len(group) > 1 {
			terms.Together = append(terms.Together, group)
		}
	}
	return terms
}

// acceptedByAnyRule returns the kinds of change that some node may make to some row.
func (t *Table) acceptedByAnyRule() (accepted rules.Accept) {
	if len(t.Rules) == 0 {
		return t.Accept
	}
	for _, rule := range t.Rules {
		accepted |= t.Accept & rule.Accept
	}
	return accepted
}

// runsAtBranch reports whether a merge rule's SQL means the same at a branch. It must be in the nodes' dialect, and
// go by the three values alone, since a branch has other rows and other nodes.
func runsAtBranch(dialect sqltext.Dialect, sql string) bool {
	usesNode := slices.Contains(dialect.Parameters(sql), "node")
	return dialect == schema.NodeDialect && !readsRows(dialect, sql) && !usesNode
}
