package office_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

var forgeries = flag.Int("forgeries", 60, "how many files the forging node sends")

// forger is node a, writing whatever it likes under its valid key.
type forger struct {
	*fleettest.Fleet
	rand    *rand.Rand
	address txfile.Address
	key     txfile.Key
	schema  *schema.NodeSchema
}

func newForger(f *fleettest.Fleet) *forger {
	n := f.Open("a")
	defer n.Close()
	g := &forger{Fleet: f, rand: rand.New(rand.NewPCG(1, 2))}
	g.address, g.key, g.schema = n.Identity()
	return g
}

func oneOf[T any](g *forger, choices ...T) T { return choices[g.rand.IntN(len(choices))] }

// honest returns the header that the hub would take next.
func (g *forger) honest() txfile.Header {
	var i ledger.Incarnation
	if data := g.HQ.Text(fmt.Sprint("SELECT data FROM satchel_incarnations WHERE id = ",
		int64(g.address.Incarnation))); data != "" {
		g.Must(json.Unmarshal([]byte(data), &i))
	}
	return txfile.Header{Address: g.address, Position: txfile.Position{Number: i.Up.Number + 1, ID: g.rand.Uint32()},
		Previous: i.Up, Ack: i.LastSent, Txs: i.Txs, Schema: g.schema.Version}
}

// send leaves a file in the mailbox, unless the format cannot spell it.
func (g *forger) send(header txfile.Header, changes []txfile.Change) {
	var file bytes.Buffer
	sealer, err := txfile.Seal(&file, g.key, header)
	if err != nil {
		return
	}
	encoder := txfile.NewEncoder(sealer)
	for _, c := range changes {
		if encoder.Write(c) != nil {
			return
		}
	}
	g.Must(encoder.Flush())
	g.Must(sealer.Close())
	path := filepath.Join(g.Mailbox(), mailbox.Name(header.Address, header.Position))
	g.Must(os.MkdirAll(filepath.Dir(path), 0o700))
	g.Must(os.WriteFile(path, file.Bytes(), 0o600))
}

func (g *forger) number() uint64 {
	return oneOf[uint64](g, 0, 1, 2, 50, 1<<27, 1<<40, math.MaxInt64-1, math.MaxInt64, math.MaxUint64)
}

func (g *forger) table() txfile.TableID {
	return oneOf(g, oneOf(g, g.schema.Tables...).ID, g.schema.Named("shop").ID,
		oneOf[txfile.TableID](g, 0, 6, 7, math.MaxUint32))
}

func (g *forger) header() txfile.Header {
	if g.rand.IntN(25) == 0 {
		g.address.Incarnation++
	}
	h := g.honest()
	switch g.rand.IntN(16) {
	case 0, 1:
		h.Ack = txfile.Position{Number: g.number(), ID: 7}
	case 2:
		h.Position.Number = g.number()
	case 3:
		h.Txs, h.Previous.Number = txfile.TxNumber(g.number()), oneOf(g, h.Previous.Number, g.number())
	case 4:
		h.Schema = uint32(g.number())
	case 5:
		h.Control = []byte(oneOf(g, "null", "[", `{"Wants": [null], "Keys": -1}`))
	case 6, 7:
		h.Control = protocol.Encode(protocol.Up{
			KeyRequests: []protocol.KeyRequest{{Table: g.table(), Count: int64(g.number()), Stop: int64(g.number())}},
		})
	case 8:
		h.Node = "b"
	}
	return h
}

func (g *forger) values(count int) []any {
	values := make([]any, count)
	for i := range values {
		theirs := oneOf[int64](g, 2, 21, 210, 2100)
		values[i] = oneOf[any](g, theirs, theirs, oneOf[int64](g, 1, 11, 110, 1100, 5), oneOf[int64](g, 1, 11), "town",
			oneOf[any](g, nil, "21", 21.0, " 21", []byte("21"), math.NaN(), int64(math.MinInt64), "\x00\xff",
				"') OR 1=1 --"))
	}
	return values
}

func (g *forger) change() txfile.Change {
	c := txfile.Change{
		Op: oneOf(g, txfile.Insert, txfile.Update, txfile.Update, txfile.Delete,
			oneOf(g, txfile.Copy, txfile.Update)),
		Table: g.table(),
	}
	c.Key = g.values(oneOf(g, 1, 1, 1, 1, 1, 1, 0, 2))
	for range g.rand.IntN(4) {
		c.Columns = append(c.Columns,
			txfile.ColumnID(oneOf(g, g.rand.IntN(5), g.rand.IntN(5), g.rand.IntN(12), math.MaxUint16)))
	}
	if c.Op != txfile.Delete {
		c.New = g.values(len(c.Columns))
	}
	if c.Op == txfile.Update || c.Op == txfile.Delete {
		c.Old = g.values(len(c.Columns))
	}
	return c
}

// plausible returns a change that would be applied if the rows were the node's.
func (g *forger) plausible() txfile.Change {
	shop, visit, key := g.schema.Named("shop"), g.schema.Named("visit"), []any{oneOf[any](g, int64(21), "21", 21.0)}
	column := func(t *schema.Table, name string) []txfile.ColumnID {
		return []txfile.ColumnID{t.Columns[t.Column(name)].ID}
	}
	return oneOf(g,
		txfile.Change{Op: txfile.Update, Table: shop.ID, Key: key, Columns: column(shop, "town"), Old: []any{"town"},
			New: []any{"mine"}},
		txfile.Change{Op: txfile.Update, Table: shop.ID, Key: key, Columns: column(shop, "region_id"),
			Old: []any{int64(1)}, New: []any{int64(1)}},
		txfile.Change{Op: txfile.Delete, Table: visit.ID, Key: []any{int64(210)}, Columns: column(visit, "shop_id"),
			Old: []any{int64(11)}},
		txfile.Change{Op: txfile.Insert, Table: visit.ID, Key: []any{int64(210)}, Columns: column(visit, "shop_id"),
			New: []any{int64(11)}},
		txfile.Change{
			Op: txfile.Insert, Table: visit.ID, Key: []any{int64(9)}, Columns: column(visit, "shop_id"), New: key,
		},
		txfile.Change{Op: txfile.Update, Table: visit.ID, Key: []any{int64(110)}, Columns: column(visit, "shop_id"),
			Old: []any{int64(11)}, New: key})
}

func (g *forger) report() txfile.Change {
	scope := []protocol.Reload{
		{Table: g.table(), Of: oneOf(g, 0, 1, 3, -1, math.MaxInt), Buckets: oneOf(g, nil, []int{0, -1, math.MaxInt}),
			Compare: 9},
	}
	c := oneOf(g,
		protocol.Report{Lapsed: true}, protocol.Report{Differs: &scope}, protocol.Report{Differs: &scope},
		protocol.Report{RefusedCleared: true},
		protocol.Report{Out: &[]txfile.TxNumber{txfile.TxNumber(g.number())}}, protocol.Report{Differences: true},
		protocol.Report{Compared: &protocol.Compared{Rows: -1, Sample: []string{"\x00"}}},
		protocol.Report{
			Refused: &protocol.Refused{
				Table: g.table(), Message: "\x00", Scope: scope, RetryIncomplete: g.rand.IntN(2) == 0,
			},
		},
		protocol.Report{
			Result: &protocol.Result{ID: int64(g.rand.IntN(2)), State: oneOf(g, "done", "\x00"), Result: "\x00"},
		},
	).Change()
	if g.rand.IntN(6) == 0 {
		c.New = g.values(1)
	}
	return c
}

func (g *forger) request() txfile.Change {
	return txfile.Change{Op: txfile.Request, Key: g.values(1), Columns: []txfile.ColumnID{0, 1}, New: []any{
		oneOf[any](g, "look", "look", nil, "\x00"),
		oneOf[any](g, `{"shop": 21}`, `{"shop": "21"}`, `{"shop": [21]}`, `{"shop": 21, "node": "b"}`, "{", nil),
	}}
}

func (g *forger) transactions() (changes []txfile.Change) {
	for range g.rand.IntN(6) {
		changes = append(changes, txfile.Change{Op: txfile.Begin, Tx: &txfile.Tx{
			Base: txfile.Cycle(g.number()), Digest: g.rand.Uint32N(2), Label: oneOf(g, "", "\x00\xff"),
		}})
		for range oneOf(g, 0, 1, 1, 1, 1, 2, 3) {
			changes = append(changes, oneOf(g, g.change, g.change, g.plausible, g.report, g.report, g.request)())
		}
	}
	return changes
}

// readable returns all that the node's key opens in the mailbox, and empties its folder.
func (g *forger) readable() string {
	var text strings.Builder
	open := func(name string) io.Reader {
		content, err := os.ReadFile(filepath.Join(g.Mailbox(), name))
		g.Must(err)
		return bytes.NewReader(content)
	}
	read := func(body io.Reader, err error) {
		g.Must(err)
		for block, err := range txfile.Read(body) {
			g.Must(err)
			fmt.Fprint(&text, block)
		}
	}
	entries, _ := os.ReadDir(filepath.Join(g.Mailbox(), "down/a"))
	for _, entry := range entries {
		header, body, err := txfile.Open(open("down/a/"+entry.Name()), func(txfile.Address) (txfile.Key, error) {
			return g.key, nil
		})
		read(body, err)
		text.Write(header.Control)
		for _, segment := range header.Segments {
			read(txfile.OpenSegment(open(mailbox.SegmentName(segment)), segment))
		}
	}
	g.Must(os.RemoveAll(filepath.Join(g.Mailbox(), "down/a")))
	return text.String()
}

func TestForgedFiles(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		const mark = `UPDATE shop SET name = 'classified' WHERE id > 20;
			UPDATE visit SET note = 'classified' WHERE shop_id > 20;
			UPDATE item SET cost = 987654321`
		const requests = "requests:\n" +
			"  look: {args: [shop], holds: {shop: shop}, sql: 'SELECT name FROM shop WHERE id = :shop'}"
		f := fleettest.Shops(t, engine, mark, fleettest.ShopRules+requests)
		others := func() (text string) {
			for _, query := range []string{"* FROM region", "* FROM route", "* FROM cover", "* FROM item",
				"id, region_id, name, town, phone, credit, seen FROM shop WHERE region_id > 1",
				"visit.* FROM visit JOIN shop ON shop.id = shop_id WHERE region_id > 1",
				"line.* FROM line JOIN visit ON visit.id = visit_id JOIN shop ON shop.id = shop_id " +
					"WHERE region_id > 1"} {
				text += f.HQ.Text("SELECT "+query+" ORDER BY 1, 2") + "\n"
			}
			return text
		}
		g, before, heard := newForger(f), others(), ""
		for file := 1; file <= *forgeries; file++ {
			g.send(g.header(), g.transactions())
			f.Cycle()
			heard += g.readable()
			if file%10 != 0 {
				continue
			}
			f.Node("b").Write("UPDATE shop SET owed = 1 - owed WHERE id = 21")
			f.Sync("b")
			// An operator may look at any of it, and try it again.
			for _, r := range f.Rejects() {
				_, err := f.Hub.Rejects.Detail(t.Context(), r.ID, 0, 10)
				f.Must(err)
			}
			for _, order := range []office.Order{{}, {Discard: true}} {
				_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{Node: "a"}, order)
				f.Must(err)
			}
			f.Cycle()
			f.HQ.Expect("SELECT owed FROM shop WHERE id = 21", fmt.Sprint(file/10%2))
			if after := others(); after != before {
				t.Fatalf("by file %d, the others' rows have gone from\n%s\nto\n%s", file, before, after)
			}
		}
		if !strings.Contains(heard, "shop 1") || !strings.Contains(heard, "denied") {
			t.Error("the forger got neither a refresh nor a denial, so this shows nothing")
		}
		if strings.Contains(heard, "classified") || strings.Contains(heard, "987654321") {
			t.Error("the forger has read what is not its own")
		}
		f.Names = []string{"b", "c"}
		f.Settle(1)
		f.Converged()
	})
}

// Each claim that the hub was restored makes it pass over keys.
func TestFalseRestoresUseUpFewKeys(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, "CREATE TABLE note (id INTEGER PRIMARY KEY)", "tables: {note: {send: all}}")
	f.Add("a")
	f.HQ.Write("UPDATE satchel_counters SET n = 5000 WHERE name = '" + ledger.NodeCounter + "'")
	g := newForger(f)
	for range 25 {
		for _, ahead := range []uint64{0, 5} {
			header := g.honest()
			header.Ack.Number += ahead
			g.send(header, nil)
			f.Cycle()
		}
	}
	status, err := f.Hub.Status(t.Context())
	f.Must(err)
	if status.KeysLeft["note"] < math.MaxInt32/2 {
		t.Errorf("only %d keys are left", status.KeysLeft["note"])
	}
}
