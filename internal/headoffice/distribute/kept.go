package distribute

import (
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// tableSummary sums up the hub's rows of one table of a node's subset.
type tableSummary struct {
	// table is the table as nodes have it.
	table    *schema.Table
	outliner protocol.Outliner
	digester protocol.Digester
}

// findKept returns, by table, the rows that an incarnation's refresh can leave out. It reads the node's subset, unless
// the node has sent no outlines that can be compared with it.
func (d *Distribution) findKept(subsets *routing.Subsets, i *ledger.Incarnation,
) (map[txfile.TableID]protocol.Kept, error) {
	outlines := i.OutlinesFor(d.plan.Node.Version)
	if len(outlines) == 0 {
		return nil, nil
	}
	summaries := map[txfile.TableID]*tableSummary{}
	for _, t := range d.plan.Node.Tables {
		if outlines[t.ID] != nil {
			summaries[t.ID] = &tableSummary{table: t}
		}
	}
	err := subsets.Each(i.Node, func(t *plan.Table, key value.Key, c txfile.Change) error {
		if s := summaries[t.ID]; s != nil {
			key, c = d.converter.convertRow(key, c)
			s.outliner.AddRow(s.table, key, c)
			s.digester.Add(key, c.Key, c.New)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	kept := map[txfile.TableID]protocol.Kept{}
	for table, s := range summaries {
		k := protocol.Kept{Of: outlines[table].Buckets(), Resent: s.outliner.Differing(outlines[table])}
		k.Digest = k.DigestOf(&s.digester)
		if k.Digest != 0 { // otherwise no row is saved
			kept[table] = k
		}
	}
	return kept, nil
}
