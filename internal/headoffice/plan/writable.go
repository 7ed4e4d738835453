package plan

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/txfile"
)

// checkWritable refuses to accept changes that Satchel could only reject.
func (b *binder) checkWritable(d *draft) {
	accepts := map[txfile.Op]rules.Accept{
		txfile.Insert: rules.Insert, txfile.Update: rules.Update, txfile.Delete: rules.Delete,
	}
	for _, op := range []txfile.Op{txfile.Insert, txfile.Update, txfile.Delete} {
		byRule := func(r rules.Rule) bool { return r.Accept&accepts[op] != 0 }
		accepted := d.Accept&accepts[op] != 0 && (len(d.rule.Send) == 0 || slices.ContainsFunc(d.rule.Send, byRule))
		if lack := d.Unwritable[op]; lack != "" && accepted && d.Instead[op] == "" {
			b.Add(d.rule.Line, "table %s cannot take changes from nodes: %s; until then, set `accept: none`", d.Label, lack)
			return
		}
	}
}
