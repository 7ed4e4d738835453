package enginetest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// historyTests cover what judging by history needs of the log.
var historyTests = []test{
	{"Stamps", stamps},
	{"WideTable", wideTable},
	{"Moved", moved},
	{"Triggered", triggered},
	{"CompositeKeys", compositeKeys},
	{"WithDeletes", withDeletes},
	{"PutBack", putBack},
	{"PutBackAcrossInstall", putBackAcrossInstall},
	{"NothingToWatch", nothingToWatch},
	{"WatchCaptured", watchCaptured},
	{"WatchUncaptured", watchUncaptured},
}

// Deletes returns the transaction's engine.Deletes.
func (h *Hub) Deletes(tx engine.Tx) engine.Deletes {
	h.Helper()
	deletes, ok := tx.(engine.Deletes)
	if !ok {
		h.Fatal("the engine lacks engine.Deletes")
	}
	return deletes
}

// trigger makes a row trigger of the user's. The event includes its table.
func (h *Hub) trigger(name, event, statement string) {
	h.Helper()
	if h.DB.Dialect() == sqltext.SQLite {
		h.App(fmt.Sprintf("CREATE TRIGGER %s %s BEGIN %s; END", name, event, statement))
		return
	}
	h.App(fmt.Sprintf(`CREATE FUNCTION %[1]s() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %[3]s; RETURN NULL; END $$;
		CREATE TRIGGER %[1]s %[2]s FOR EACH ROW EXECUTE FUNCTION %[1]s()`, name, event, statement))
}

// Marked shows the operation and key of the entries that have a mark.
func (h *Hub) Marked(c engine.Captured, marked func(engine.Entry) bool) string {
	h.Helper()
	var shown []string
	for _, e := range h.Entries(c) {
		if marked(e) {
			shown = append(shown, fmt.Sprint(e.Op, " ", value.ShowKey(e.Row[:len(c.Table.Key)])))
		}
	}
	return strings.Join(shown, ", ")
}

// PutBack shows each key that is put back, with the names of the columns that differ.
func (h *Hub) PutBack(c engine.Captured, keys ...[]any) string {
	h.Helper()
	var shown []string
	c.Keys = keys
	h.In(engine.ReadWrite, func(tx engine.Tx) {
		h.Must(h.Deletes(tx).PutBack(c, func(key []any, differ engine.Columns) error {
			shown = append(shown, fmt.Sprint(value.ShowKey(key), names(c, differ)))
			return nil
		}))
	})
	slices.Sort(shown)
	return strings.Join(shown, " ")
}

func names(c engine.Captured, set engine.Columns) (names []string) {
	for _, column := range c.Table.Columns {
		if set.Has(column.ID) {
			names = append(names, column.Name)
		}
	}
	return names
}

// Unforeseen shows each table with the keys of its Deletes, or with its count.
func (h *Hub) Unforeseen(watch engine.DeleteWatch, foreseen map[string]int) string {
	h.Helper()
	deleted, err := watch.Unforeseen(foreseen)
	h.Must(err)
	var shown []string
	for _, d := range deleted {
		var keys []string
		for _, e := range d.Entries {
			keys = append(keys, value.ShowKey(e.Row))
		}
		slices.Sort(keys)
		shown = append(shown, fmt.Sprint(d.Table, keys, d.Count))
	}
	slices.Sort(shown)
	return strings.Join(shown, ", ")
}

// Watch starts a watch, which must not be nil.
func (h *Hub) Watch(tx engine.Tx) engine.DeleteWatch {
	h.Helper()
	watch, err := h.Deletes(tx).WatchDeletes(h.Capture)
	h.Must(err)
	if watch == nil {
		h.Fatal("there is no watch, although a trigger can delete")
	}
	return watch
}

func stamps(h *Hub) {
	account, visit := h.capture()
	first, second := engine.Writer{Node: 7, Stamp: 1<<59 - 1}, engine.Writer{Node: 7, Stamp: 2}
	h.In(Deferring, func(tx engine.Tx) {
		h.Must(tx.Attribute(first))
		h.Must(tx.Write(Update(account.Table, 1, 3, 11)))
		h.Must(tx.Savepoint())
		h.Must(tx.Attribute(engine.Writer{Node: 8, Stamp: 9}))
		h.Must(tx.Write(Insert(account.Table, 6, "Undone")))
		h.Must(tx.Undo())
		h.Must(tx.Savepoint())
		h.Must(tx.Attribute(second))
		h.Must(tx.Write(Delete(account.Table, 2)))
		h.Must(tx.Release())
		h.Must(tx.Write(Insert(account.Table, 4, "Dogwood")))
		h.Must(tx.Attribute(engine.Writer{}))
	})
	h.App("INSERT INTO account (id, name) VALUES (5, 'Elm')")
	var writers []engine.Writer
	for _, e := range slices.Concat(h.Entries(account), h.Entries(visit)) {
		writers = append(writers, e.Writer)
	}
	h.Equal("writers", writers, []engine.Writer{first, second, second, {}, second})
}

// wideTable changes columns that share a bit, by an application, by one write, and by very many.
func wideTable(h *Hub) {
	var columns []string
	for i := 1; i <= 70; i++ {
		columns = append(columns, fmt.Sprintf("f%d BIGINT", i))
	}
	h.App("CREATE TABLE form (id BIGINT PRIMARY KEY, " + strings.Join(columns, ", ") + `,
			total BIGINT GENERATED ALWAYS AS (f1 + f2) STORED);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600) INSERT INTO form (id)
			SELECT i FROM n`)
	form := h.Captured(1, "form")
	h.Install(engine.Capture{Tables: []engine.Captured{form}})
	h.App("UPDATE form SET f66 = 1 WHERE id = 1")
	h.In(engine.ReadWrite, func(tx engine.Tx) {
		h.Must(tx.Write(Update(form.Table, 2, 66, 1)))
		for _, from := range []int{3, 302} {
			var writes []engine.Write
			for id := from; id < from+299; id++ {
				writes = append(writes, Update(form.Table, id, 66, 1)...)
			}
			h.Must(tx.Write(writes))
		}
	})
	seen := map[any]bool{}
	h.Must(h.Begin(engine.Read).Entries(form, engine.Bit(66), func(e engine.Entry) error {
		seen[e.Row[0]] = true
		changed := slices.DeleteFunc(names(form, e.Changed), func(name string) bool { return name == "total" })
		h.Equal(fmt.Sprint("changed in ", e.Row[0]), changed, "[f66]")
		return nil
	}))
	h.Equal("rows", len(seen), 600)
	h.App("DELETE FROM form WHERE id = 1; INSERT INTO form (id, f1, f2, f66, f67) VALUES (1, 1, 1, 1, 1)")
	h.Equal("put back", h.PutBack(form, Values(1)), "1[f1 f2 f67]")
}

func moved(h *Hub) {
	account, _ := h.capture()
	h.App("UPDATE account SET id = id, region = 'east' WHERE id = 1")
	h.App("UPDATE account SET id = 4 WHERE id = 3")
	h.App("DELETE FROM account WHERE id = 2")
	h.App("INSERT INTO account (id, name) VALUES (2, 'Birch')")
	h.In(engine.ReadWrite, func(tx engine.Tx) { h.Must(tx.Write(Update(account.Table, 4, 0, 5))) })
	h.Equal("moved", h.Marked(account, func(e engine.Entry) bool { return e.Moved }),
		"delete 3, insert 4, delete 4, insert 5")
	h.Equal("chosen", h.Marked(account, func(e engine.Entry) bool { return e.KeyChosen }), "")
}

func triggered(h *Hub) {
	h.trigger("welcome", "AFTER INSERT ON account", "INSERT INTO visit VALUES (new.id * 10, new.id, 'welcome')")
	h.trigger("follow_up", "AFTER INSERT ON visit",
		"INSERT INTO visit SELECT new.id + 100, new.account, NULL WHERE new.note = 'again'")
	account, visit := h.capture()
	h.In(Deferring, func(tx engine.Tx) {
		h.Must(tx.Attribute(engine.Writer{Node: 7, Stamp: 1}))
		h.Must(tx.Write(slices.Concat(
			Insert(visit.Table, 7, 1, "again"), Insert(account.Table, 4, "Dogwood"), Insert(visit.Table, 8, 4, "once"),
			Insert(account.Table, 5, "Elm"), Delete(visit.Table, 50), Insert(visit.Table, 50, 5, "mine"),
			Update(visit.Table, 8, 0, 9))))
		_, err := tx.Run("INSERT INTO account (id, name) VALUES (6, 'Fir')", nil, nil)
		h.Must(err)
		h.Must(tx.Attribute(engine.Writer{}))
	})
	isTriggered := func(e engine.Entry) bool { return e.Triggered }
	h.Equal("visits", h.Marked(visit, isTriggered), "insert 40, insert 50, insert 60, insert 107")
	var of50 []bool
	for _, e := range h.Entries(visit) {
		if e.Row[0] == int64(50) && e.Op == txfile.Insert {
			of50 = append(of50, e.Triggered)
		}
	}
	h.Equal("the trigger's row, then the node's", of50, []bool{true, false})
	h.Equal("accounts", h.Marked(account, func(e engine.Entry) bool { return e.Triggered && e.Row[0] != int64(6) }), "")
}

// compositeKeys searches a long log for single rows, within savepoints that are undone.
func compositeKeys(h *Hub) {
	price := h.Captured(1, "price")
	h.Install(engine.Capture{Tables: []engine.Captured{price}})
	h.App(`WITH RECURSIVE n(i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
		INSERT INTO price SELECT i, 'west', 1 FROM n`)
	h.App("DELETE FROM price WHERE product = 1")
	h.App("INSERT INTO price VALUES (1, 'north', 100)")
	ops := func(tx engine.Tx, key []any) (ops []txfile.Op) {
		sought := price
		sought.Keys = [][]any{key, Values("nowhere", 1)}
		h.Must(tx.Entries(sought, 0, func(e engine.Entry) error {
			if slices.Equal(e.Row, key) {
				ops = append(ops, e.Op)
			}
			return nil
		}))
		return ops
	}
	h.In(Deferring, func(tx engine.Tx) {
		for range 2 {
			h.Must(tx.Savepoint())
			for product := 10; product < 40; product++ {
				h.Must(tx.Write(Delete(price.Table, "west", product)))
				h.Equal("a new row", ops(tx, Values("west", product)), []txfile.Op{txfile.Insert, txfile.Delete})
			}
			h.Must(tx.Undo())
		}
		h.Equal("a reloaded row", ops(tx, Values("north", 1)), []txfile.Op{txfile.Delete, txfile.Insert})
	})
}

func withDeletes(h *Hub) {
	account, visit := h.capture()
	expect := func(tx engine.Tx, when, want string) {
		h.Helper()
		ids, err := h.Deletes(tx).WithDeletes([]txfile.TableID{1, 2})
		h.Must(err)
		h.Equal(when, slices.Sorted(slices.Values(ids)), want)
	}
	h.App("UPDATE account SET region = 'east'; INSERT INTO visit VALUES (4, 1, NULL)")
	h.In(Deferring, func(tx engine.Tx) {
		expect(tx, "at first", "[]")
		h.Must(tx.Savepoint())
		h.Must(tx.Write(Delete(account.Table, 2)))
		expect(tx, "after a cascade", "[1 2]")
		h.Must(tx.Undo())
		expect(tx, "after an undo", "[]")
		h.Must(tx.Write(Delete(visit.Table, 1)))
		expect(tx, "after a delete", "[2]")
	})
	h.In(engine.Snapshot, func(tx engine.Tx) { h.Must(tx.Consume(visit)) })
	h.App("DELETE FROM account WHERE id = 3")
	h.In(Deferring, func(tx engine.Tx) { expect(tx, "after a cycle", "[1]") })
}

func putBack(h *Hub) {
	account, price := h.Captured(1, "account", 2), h.Captured(2, "price")
	h.Install(engine.Capture{Tables: []engine.Captured{account, price}})
	h.App("DELETE FROM account")
	h.App("INSERT INTO account VALUES (1, 'Ash', 'north', 10), (3, 'cedar', 'west', 30), (4, 'Dogwood', NULL, 1)")
	all := [][]any{Values(1), Values(2), Values(3), Values(4)}
	h.Equal("after a reload", h.PutBack(account, all...), "1[] 3[name region]")
	h.Equal("one key", h.PutBack(account, Values(3)), "3[name region]")

	h.App("UPDATE account SET balance = NULL WHERE id = 1")
	h.App("DELETE FROM account WHERE id = 1")
	h.App("INSERT INTO account VALUES (1, 'Ash', 'north', 10)")
	h.Equal("after a second", h.PutBack(account, Values(1)), "1[balance]")

	h.App("DELETE FROM price")
	h.App("INSERT INTO price VALUES (1, 'north', 100), (1, 'south', 111), (2, 'north', 0)")
	h.Equal("prices", h.PutBack(price, Values("north", 1), Values("south", 1)), "('north', 1)[] ('south', 1)[cents]")
}

// putBackAcrossInstall keeps old rows while the log gains and loses columns.
func putBackAcrossInstall(h *Hub) {
	h.capture()
	h.App("DELETE FROM account WHERE id = 3")
	h.App("INSERT INTO account VALUES (3, 'Cedar', NULL, 31)")
	h.App("ALTER TABLE account ADD COLUMN phone TEXT")
	account := h.Captured(1, "account", 3)
	h.Install(engine.Capture{Tables: []engine.Captured{account}})
	h.Equal("put back", h.PutBack(account, Values(3)), "3[balance phone]")
}

func nothingToWatch(h *Hub) {
	h.capture()
	watch, err := h.Deletes(h.Begin(Deferring)).WatchDeletes(h.Capture)
	h.Equal("the watch", []any{watch == nil, err}, []any{true, nil})
}

func watchCaptured(h *Hub) {
	h.trigger("purge", "AFTER INSERT ON price", "DELETE FROM account WHERE region = new.region")
	account, _ := h.capture()
	price := h.Table("price")
	h.In(Deferring, func(tx engine.Tx) {
		h.Must(tx.Write(Delete(account.Table, 3)))
		watch := h.Watch(tx)
		h.Equal("at first", h.Unforeseen(watch, nil), "")
		h.Must(tx.Write(Delete(account.Table, 2)))
		h.Equal("a known cascade", h.Unforeseen(watch, map[string]int{"account": 1, "visit": 1}), "")
		for range 2 {
			h.Must(tx.Savepoint())
			watch = h.Watch(tx)
			h.Must(tx.Write(Insert(price, 9, "north", 1)))
			h.Equal("a trigger", h.Unforeseen(watch, nil), "account[(1, 'north')] 0, visit[(1, 1) (2, 1)] 0")
			h.Equal("nothing more", h.Unforeseen(watch, nil), "")
			h.Must(tx.Undo())
		}
	})
}

func watchUncaptured(h *Hub) {
	h.App("CREATE TABLE total (region TEXT PRIMARY KEY, cents BIGINT); INSERT INTO total VALUES ('north', 0)")
	h.trigger("purge", "AFTER INSERT ON price", "DELETE FROM account WHERE region = new.region")
	h.trigger("sum_up", "AFTER INSERT ON price",
		"DELETE FROM total WHERE region = new.region; INSERT INTO total VALUES (new.region, new.cents)")
	price := h.Captured(1, "price")
	account := h.Table("account")
	h.Install(engine.Capture{Tables: []engine.Captured{price}})
	before := h.Fingerprint()
	for _, keep := range []bool{false, true} {
		h.In(Deferring, func(tx engine.Tx) {
			h.Must(tx.Savepoint())
			watch := h.Watch(tx)
			h.Must(tx.Write(Delete(account, 2)))
			h.Equal("a known cascade", h.Unforeseen(watch, map[string]int{"account": 1, "visit": 1}), "")
			h.Must(tx.Write(Insert(price.Table, 9, "north", 1)))
			h.Equal("a trigger", h.Unforeseen(watch, map[string]int{"visit": 1}), "account[] 1, total[] 0, visit[] 1")
			h.Equal("nothing more", h.Unforeseen(watch, nil), "")
			if keep {
				h.Must(tx.Release())
			} else {
				h.Must(tx.Undo())
			}
		})
	}
	h.Equal("fingerprint", h.Fingerprint(), before)
}
