package sim

import "slices"

// task is something that an application does in a transaction. It reads first, and does nothing if no row suits it.
type task struct {
	weight int
	do     func(*writer)
	// namesKey is set if it may insert a key that the last transaction deleted. At a node it then has a label,
	// since the two would else travel as one, and so save the row.
	namesKey bool
	// movesKey is set if it may give a row another key.
	movesKey bool
}

var commonTasks = []task{
	{weight: 14, do: (*writer).addRow},
	{weight: 6, do: (*writer).addNamedRow, namesKey: true},
	{weight: 8, do: (*writer).annotate},
	{weight: 8, do: (*writer).sell},
	{weight: 4, do: (*writer).takeSeat},
	{weight: 6, do: (*writer).toggle},
	{weight: 6, do: (*writer).reprice},
	{weight: 3, do: (*writer).recode},
	{weight: 2, do: (*writer).fillExtra},
	{weight: 3, do: (*writer).reparent},
	{weight: 4, do: (*writer).moveKey, movesKey: true},
	{weight: 9, do: (*writer).deleteRow},
	{weight: 4, do: (*writer).replaceNewest},
}

var nodeTasks = append([]task{
	{weight: 2, do: func(*writer) {}},
	{weight: 4, do: (*writer).saveRow},
	{weight: 4, do: (*writer).stamp},
	{weight: 3, do: (*writer).handOver},
	{weight: 4, do: (*writer).exceedRights},
}, commonTasks...)

var officeTasks = slices.Concat(officeRowTasks, []task{{weight: 8, do: (*writer).assign}}, commonTasks)

// officeRowTasks leave the lists alone.
var officeRowTasks = []task{
	{weight: 8, do: (*writer).reload},
	{weight: 6, do: (*writer).changeSecret},
	{weight: 2, do: (*writer).changeFee},
	{weight: 6, do: (*writer).replaceNewest},
	{weight: 8, do: (*writer).moveAccount},
}

// bareTasks are those that two sites may well do alike.
var bareTasks = []task{
	{weight: 4, do: (*writer).toggle},
	{weight: 3, do: (*writer).sell},
	{weight: 1, do: (*writer).reprice},
	{weight: 3, do: (*writer).addStandardRow},
	{weight: 3, do: (*writer).deleteRow},
}

func (w *world) someTask(tasks []task) task {
	return weighted(w.dice, tasks, func(t task) int { return t.weight })
}

func (w *world) nodeWrites() {
	if !w.model.marksLeft() {
		return
	}
	s := pick(w.dice, w.sites...)
	if w.dice.chance(15) {
		s.app.close()
		s.app = connect("sqlite3", w.path(s.file))
	}
	foreignKeys, labelled := w.dice.chance(50), w.dice.chance(75)
	for range 1 + w.dice.IntN(3) {
		first, second := w.someTask(nodeTasks), w.someTask(nodeTasks)
		w.siteWriter(s, foreignKeys).commit(labelled || first.namesKey, func(wr *writer) {
			first.do(wr)
			if w.dice.chance(25) && !second.namesKey && !wr.tx.namesUnheldRow() {
				second.do(wr)
			}
		})
	}
}

// sitesWriteAlike has one to three sites make the same choices, each in a transaction that does nothing else.
func (w *world) sitesWriteAlike() {
	if !w.model.marksLeft() {
		return
	}
	chosen := w.someTask(bareTasks)
	choices := w.dice.Uint64()
	foreignKeys := w.dice.chance(50)
	alike := func(wr *writer) {
		usual := w.dice
		w.dice = newDice(w.config.Seed, choices)
		chosen.do(wr)
		w.dice = usual
	}
	if w.dice.chance(30) {
		w.officeWriter().commit(false, alike)
		w.checkHub()
	}
	for _, at := range w.dice.Perm(len(w.sites))[:1+w.dice.IntN(2)] {
		wr := w.siteWriter(w.sites[at], foreignKeys)
		wr.tx.bare = true
		wr.commit(true, alike)
		wr.tx.mayBeLost = len(wr.tx.changes) == 0 // it has left nothing to lose
		w.siteWriter(w.sites[at], foreignKeys).commit(true, func(*writer) {})
	}
}

func (w *world) officeWrites() {
	for range 1 + w.dice.IntN(2) {
		if w.model.marksLeft() {
			w.officeWriter().commit(false, w.someTask(officeTasks).do)
			w.checkHub()
		}
	}
}
