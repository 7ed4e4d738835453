package plan

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// assignIDs gives the table and its columns their ids. A table keeps those of the previous plan unless its key
// has changed.
func (b *binder) assignIDs(d *draft) {
	p := d.previous
	if p == nil || !slices.Equal(collect(p.Key, func(c int) int { return p.currentIndexes[c] }), d.Key) {
		b.plan.LastTable++
		d.ID = b.plan.LastTable
		d.LastColumn = txfile.ColumnID(len(d.Columns) - 1)
		for i := range d.Columns {
			d.Columns[i].ID = txfile.ColumnID(i)
		}
		return
	}
	d.ID = p.ID
	d.LastColumn = p.LastColumn
	d.Dropped = slices.Concat(p.Dropped, p.droppedColumns())
	for i := range d.Columns {
		if was := slices.Index(p.currentIndexes, i); was >= 0 {
			d.Columns[i].ID = p.Columns[was].ID
		} else {
			d.Columns[i].ID = d.nextColumnID()
		}
	}
}

// assignLocalIDs gives a local table and its columns their ids, by which nodes follow renames.
func (b *binder) assignLocalIDs(d *draft) {
	was := b.previousLocalTable(cmp.Or(d.entry.As.Value, d.Name))
	if was == nil {
		b.plan.LastTable++
		was = &schema.Table{ID: b.plan.LastTable}
	}
	d.ID = was.ID
	var next txfile.ColumnID
	for _, c := range was.Columns {
		next = max(next, c.ID+1)
	}
	for i := range d.Columns {
		if at := was.Column(d.Columns[i].Name); at >= 0 {
			d.Columns[i].ID = was.Columns[at].ID
		} else {
			d.Columns[i].ID = next
			next++
		}
	}
	d.LastColumn = next
}

// computeID returns the id that a computed column had in the previous plan, or else a new one.
func (d *draft) computeID(name string) txfile.ColumnID {
	if d.keepsID() {
		for _, f := range d.previous.Fields {
			if f.Column < 0 && sameName(f.Name, name) {
				return f.ID
			}
		}
	}
	return d.nextColumnID()
}

// nextColumnID gives out an id that no column of the table has had.
func (d *draft) nextColumnID() txfile.ColumnID {
	d.LastColumn++
	return d.LastColumn
}

// keepsID reports whether nodes already know the table by its id.
func (d *draft) keepsID() bool { return d.previous != nil && d.previous.ID == d.ID }

// droppedColumns returns the sent columns that the table has lost since the previous plan.
func (p *previousTable) droppedColumns() (dropped []schema.Column) {
	for was, now := range p.currentIndexes {
		if now < 0 && p.sent[was] {
			dropped = append(dropped, p.Columns[was])
		}
	}
	return dropped
}
