package plan

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// bindWrites binds the settings that decide what becomes of the nodes' changes to a table.
func (b *binder) bindWrites(d *draft) {
	entry := d.entry
	integerKey := len(d.Key) == 1 && d.Columns[d.Key[0]].Affinity == value.Integer
	if entry.Renumber.Value && !integerKey && !entry.Inherited[entry.Renumber.Line] {
		b.faults.Add(entry.Renumber.Line, "the rows of %s cannot be renumbered, since its key is not one integer; "+
			"remove `renumber`", d.Label)
	}
	if d.Query != nil {
		return
	}
	d.Accept = entry.Accept.Value
	d.Pause = entry.Pause
	d.Renumber = entry.Renumber.Value && integerKey
	d.Split = entry.Split
	b.bindLeasing(d)
	if entry.Check.Line != 0 {
		use := writeUsage(d, "the check of "+d.Label, entry.Check.Line)
		asQuery := func(sql string) string { return b.syntax.SelectWhere(d.atHub(), sql) }
		d.Check = b.checkExpression(use, entry.Check.Value, asQuery)
	}
	for _, e := range entry.Instead {
		b.bindInstead(d, e)
	}
}

// bindInstead checks one entry of `instead`. It stores the SQL with each column of :new and :old spelled as
// the hub spells it.
func (b *binder) bindInstead(d *draft, e rules.Entry[string]) {
	op := map[string]txfile.Op{"insert": txfile.Insert, "update": txfile.Update, "delete": txfile.Delete}[e.Name]
	rows := map[string][]string{"insert": {"new"}, "update": {"new", "old"}, "delete": {"old"}}[e.Name]
	use := writeUsage(d, "`instead: "+e.Name+"` of "+d.Label, e.Line)
	tokens := b.dialect.Tokens(e.Value)
	for i, t := range tokens {
		if t.Kind != sqltext.Parameter || t.Name() == "node" {
			continue
		}
		row, name, dotted := strings.Cut(t.Name(), ".")
		row = value.Fold(row)
		if !dotted || !slices.Contains(rows, row) {
			b.faults.Add(e.Line, "%s uses the unknown parameter %s; it may use :%s.COLUMN and :node",
				use.what, t.Text, strings.Join(rows, ".COLUMN, :"))
			return
		}
		c := b.findColumns(d, []string{name}, e.Line)
		if c == nil {
			return
		}
		name = d.Columns[c[0]].Name
		if t.Name() != row+"."+name {
			tokens[i] = sqltext.ColumnParameter(row, name)
		}
		use.parameters = append(use.parameters, row+"."+name)
	}
	if d.Instead == nil {
		d.Instead = map[txfile.Op]string{}
	}
	d.Instead[op] = sqltext.Join(tokens)
	b.checkScript(use, d.Instead[op])
}

// accepts reports whether any node may make this kind of change.
func (d *draft) accepts(change rules.Accept) bool {
	byRule := func(r rules.Rule) bool { return r.Accept&change != 0 }
	uploadOnly := len(d.entry.Send) == 0
	return d.Accept&change != 0 && (uploadOnly || slices.ContainsFunc(d.entry.Send, byRule))
}

// checkWritable refuses to accept changes that Satchel could only reject.
func (b *binder) checkWritable(d *draft) {
	accepts := map[txfile.Op]rules.Accept{
		txfile.Insert: rules.Insert, txfile.Update: rules.Update, txfile.Delete: rules.Delete,
	}
	for _, op := range []txfile.Op{txfile.Insert, txfile.Update, txfile.Delete} {
		if lack := d.Unwritable[op]; lack != "" && d.accepts(accepts[op]) && d.Instead[op] == "" {
			b.faults.Add(d.entry.Line, "table %s cannot take changes from nodes: %s; until then, set `accept: none`",
				d.Label, lack)
			return
		}
	}
}
