package office_test

import (
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/internal/testing/pgtest"
	"github.com/satchel/satchel/internal/testing/s3test"
)

// session returns what runs SQL on one lasting connection of the superuser's.
func session(t *testing.T, f *fleettest.Fleet) func(sql string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), pgtest.As(f.HQ.Address, "postgres"))
	f.Must(err)
	t.Cleanup(func() { conn.Close(t.Context()) })
	return func(sql string) {
		t.Helper()
		_, err := conn.Exec(t.Context(), sql)
		f.Must(err)
	}
}

func TestPostgresLongTransactionHoldsUpNoCycle(t *testing.T) {
	t.Parallel()
	f := newFarms(t, fleettest.Postgres, farmRules)
	slow := session(t, f)
	slow("BEGIN; UPDATE farm SET name = 'late' WHERE id = 1; " +
		"INSERT INTO visit SELECT id, 1, 'late' FROM satchel_next_id WHERE name = 'visit'")
	for i := range 2 {
		f.HQ.Write(fmt.Sprint("UPDATE farm SET phone = ", i, " WHERE id = 2"))
		f.Node("a").Write("UPDATE farm SET cows = cows + 1 WHERE id = 4",
			"INSERT INTO visit SELECT id, 1, 'early' FROM satchel_next_id WHERE name = 'visit'")
		f.Settle(1)
	}
	f.Add("c")
	f.Node("a").Expect("SELECT name, phone, cows FROM farm ORDER BY id", "ash|p1|10", "birch|1|20", "dale|p4|42")
	slow("COMMIT")
	f.Settle(1)
	f.Node("a").Expect("SELECT name, note FROM farm JOIN visit ON farm_id = farm.id WHERE farm.id = 1 ORDER BY 2",
		"late|early", "late|early", "late|first", "late|late")
}

func TestPostgresSerializationFailureIsRetried(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, farms+`; CREATE SEQUENCE tries;
		CREATE FUNCTION once() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF nextval('tries') = 1 THEN RAISE serialization_failure; END IF;
			RETURN new;
		END $$;
		CREATE TRIGGER once BEFORE UPDATE OF cows ON farm FOR EACH ROW EXECUTE FUNCTION once()`, farmRules)
	f.Add("a").Write("UPDATE farm SET cows = cows + 5 WHERE id = 1")
	f.Settle(1)
	f.Expect()
	f.HQ.Expect("SELECT cows, last_value FROM farm, tries WHERE id = 1", "15|2")
}

// The server stops around each commit of a cycle in turn. That ends every
// connection, so the test is not a parallel one.
func TestPostgresRestartIsRetried(t *testing.T) {
	f := newFarms(t, fleettest.Postgres, farmRules)
	for round, struck := int64(1), true; struck; round++ {
		f.Node("a").Write("UPDATE farm SET cows = cows + 1 WHERE id = 1")
		f.Sync("a")
		var points atomic.Int64
		_, err := f.Hub.Cycle(fault.With(t.Context(), func(point string) error {
			if strings.Contains(point, "hub commit") && points.Add(1) == round {
				pgtest.Restart(t)
			}
			return nil
		}), office.CycleOptions{})
		f.Must(err)
		f.Sync("a")
		f.Expect()
		f.HQ.Expect("SELECT cows FROM farm WHERE id = 1", fmt.Sprint(10+round))
		f.Node("a").Expect("SELECT cows FROM farm WHERE id = 1", fmt.Sprint(10+round))
		struck = points.Load() >= round
	}
}

// The server reads some types for the hub, on a connection that holds no
// transaction. Losing that one alone must decide nothing.
func TestPostgresLostReadingOfAValueIsRetried(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, `CREATE TABLE pace (wait interval); INSERT INTO pace VALUES ('1 day');
		CREATE TABLE t (id int PRIMARY KEY, class interval, wait interval);
		INSERT INTO t VALUES (1, '1 day', '1 hour')`, "")
	const rules = "lists: {paces: \"SELECT 'a', wait::text FROM pace\"}\n" +
		"tables: {t: {send: {list: paces, by: class}, merge: {wait: max}}}"
	f.Setup(rules)
	a, direct := f.Add("a"), f.HQ.Address
	var readings atomic.Int64
	reading := regexp.MustCompile(`1 day|100 hours|100:00:`)
	f.HQ.Address = cutting(t, direct, func(sent []byte) bool {
		// Several in a row, since the engine and then apply each try again unasked.
		return reading.Match(sent) && uint64(readings.Add(1)) < 4
	})
	f.Load(rules)
	f.HQ.Address = direct
	for n := int64(1); readings.Load() >= 0; n++ {
		f.HQ.Write("UPDATE pace SET wait = wait", fmt.Sprintf("UPDATE t SET wait = '9 hours %d s'", n))
		a.Write(fmt.Sprintf("UPDATE t SET wait = '100 hours %d s'", n))
		readings.Store(-n)
		f.Settle(1)
		f.Expect()
		a.Expect("SELECT wait FROM t", fmt.Sprintf("100:00:%02d", n))
	}
}

// cutting returns a URL that leads to the same database through a relay, which ends
// a connection when cut says so of what the client is sending.
func cutting(t *testing.T, database string, cut func(sent []byte) bool) string {
	t.Helper()
	address, _ := url.Parse(database)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	relay := func(near net.Conn) {
		defer near.Close()
		far, err := net.Dial("tcp", address.Host)
		if err != nil {
			return
		}
		defer far.Close()
		go func() {
			_, _ = io.Copy(near, far)
			near.Close()
		}()
		for buffer := make([]byte, 1<<16); err == nil; {
			var n int
			n, err = near.Read(buffer)
			if err != nil || cut(buffer[:n]) {
				return
			}
			_, err = far.Write(buffer[:n])
		}
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go relay(near)
		}
	}()
	return strings.Replace(database, address.Host, listener.Addr().String(), 1)
}

func TestPostgresHubsSideBySideApplyOnce(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, farms, strings.Replace(farmRules, "{param: name, by: vet}", "all", 1))
	for i := range 6 {
		f.Add(fmt.Sprint("n", i))
	}
	hubs := make([]*office.Hub, 3)
	for i := range hubs {
		var err error
		hubs[i], err = office.Open(t.Context(), f.Config(), f.Options)
		f.Must(err)
		defer hubs[i].Close()
	}
	var applied atomic.Int64
	for range 3 {
		for i, name := range f.Names {
			for _, farm := range []int{1 + i%2, 2 - i%2} { // in both orders
				f.Node(name).Write(fmt.Sprint("UPDATE farm SET cows = cows + 1 WHERE id = ", farm),
					"INSERT INTO visit SELECT id, 1, 'new' FROM satchel_next_id WHERE name = 'visit'")
			}
		}
		f.Sync()
		var cycles errgroup.Group
		for _, h := range hubs {
			cycles.Go(func() error {
				cycle, err := h.Cycle(t.Context(), office.CycleOptions{})
				applied.Add(int64(cycle.Transactions))
				return err
			})
		}
		f.Must(cycles.Wait())
	}
	f.Settle(1)
	f.Expect()
	f.HQ.Expect("SELECT cows, (SELECT count(*) FROM visit WHERE note = 'new') FROM farm WHERE id < 3 ORDER BY id",
		"28|36", "38|36")
	if applied.Load() != 36 {
		t.Errorf("the cycles count %d transactions", applied.Load())
	}
	verified(f)
}

func TestMailboxInABucket(t *testing.T) {
	f := fleettest.New(t, fleettest.Postgres, farms, farmRules+"mailbox: "+s3test.Start(t))
	other, err := office.Open(t.Context(), f.Config(), f.Options)
	f.Must(err)
	defer other.Close()
	a := f.Add("a")
	f.Must(invite(t, f, "b", false)())
	sync := func(name string, through *office.Hub) {
		t.Helper()
		server := httptest.NewServer(through.Handler())
		defer server.Close()
		n, err := client.Open(f.Node(name).Address, client.Options{})
		f.Must(err)
		defer n.Close()
		_, err = n.Sync(t.Context(), client.SyncOptions{Via: server.URL})
		f.Must(err)
	}
	a.Write("INSERT INTO drug VALUES ('z', 3)")
	f.HQ.Write("INSERT INTO drug SELECT md5(n::text), n FROM generate_series(1, 5000) n") // enough for a shared segment
	sync("a", other)
	f.Cycle()
	sync("a", f.Hub)
	sync("b", other)
	for _, name := range f.Names {
		f.Same(name, "drug", "SELECT * FROM drug")
	}
	f.HQ.Expect("SELECT count(*) FROM drug", "5003")
	if _, err := os.Stat(f.Mailbox()); err == nil {
		t.Error("the hub made a folder too")
	}

	a.Write("INSERT INTO drug VALUES ('delivered', 3)")
	sync("a", other)
	f.Must(f.Hub.Nodes.Revoke(t.Context(), "a"))
	f.Expect("a open denied")
}
