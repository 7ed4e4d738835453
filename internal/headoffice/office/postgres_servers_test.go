package office_test

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/internal/testing/pgtest"
)

const (
	memos     = "CREATE TABLE memo (id text PRIMARY KEY, body varchar(8)); INSERT INTO memo VALUES ('m', 'first')"
	memoRules = "tables: {memo: {send: all}}"
)

// exchange checks that a change goes each way.
func exchange(f *fleettest.Fleet) {
	f.T.Helper()
	f.Node("a").Write("INSERT INTO memo VALUES ('one', 'up')")
	f.HQ.Write("UPDATE memo SET body = 'down' WHERE id = 'm'")
	f.Settle(2)
	f.HQ.Expect("SELECT body FROM memo WHERE id = 'one'", "up")
	f.Node("a").Expect("SELECT body FROM memo WHERE id = 'm'", "down")
}

// alterDatabase changes what its new sessions start with.
func alterDatabase(t *testing.T, f *fleettest.Fleet) func(change string) {
	admin, name := session(t, f), f.HQ.Text("SELECT current_database()")
	return func(change string) { admin("ALTER DATABASE " + name + " " + change) }
}

// newEncoded is a fleet whose hub has another encoding.
func newEncoded(t *testing.T, encoding string) *fleettest.Fleet {
	f := fleettest.New(t, fleettest.Postgres, "SELECT", "")
	admin, name := session(t, f), f.HQ.Text("SELECT current_database()")
	other := name + "_encoded"
	admin(fmt.Sprintf("CREATE DATABASE %s OWNER %s ENCODING %s TEMPLATE template0", other, pgtest.Owner, encoding))
	f.HQ.Address = strings.Replace(f.HQ.Address, "/"+name+"?", "/"+other+"?", 1) + "&client_encoding=UTF8"
	f.HQ.Write(memos)
	f.Setup(memoRules + " # €")
	return f
}

func TestPostgresNarrowEncoding(t *testing.T) {
	t.Parallel()
	f := newEncoded(t, "LATIN1")
	const label = "für 東京 \x1a41"
	a := f.Add("a", "city=Kraków", "city=東京")
	a.Write("INSERT INTO satchel_begin VALUES ('" + label + "'); INSERT INTO memo VALUES ('n', '東京')")
	a.Write("INSERT INTO memo VALUES ('東', 'key')")
	a.Write("INSERT INTO memo VALUES ('ü', 'für')")
	f.Settle(2)
	if found := f.Rejects(); len(found) != 2 || found[0].Label != label && found[1].Label != label {
		t.Errorf("the rejects are %+v", found)
	}
	f.HQ.Expect("SELECT id, body FROM memo ORDER BY id", "m|first", "ü|für")
	f.HQ.Expect("SELECT node FROM satchel_params WHERE value = 'Kraków'", "a")
	f.Same("a", "memo", "SELECT * FROM memo")
}

func TestPostgresWithoutAnEncoding(t *testing.T) {
	t.Parallel()
	f := newEncoded(t, "SQL_ASCII")
	f.Add("a").Write("INSERT INTO memo VALUES ('東', '東京')")
	f.Node("a").Write("INSERT INTO memo VALUES ('long', '東京都')")
	f.HQ.Write(`UPDATE memo SET body = E'f\xfcr' WHERE id = 'm'`)
	f.Settle(2)
	f.Expect("a open constraint") // its length is in bytes
	f.Node("a").Expect("SELECT id, hex(body) FROM memo ORDER BY id", "m|66FC72", "東|E69DB1E4BAAC")
}

func TestPostgresPublicationOfAllTables(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, memos+"; CREATE TABLE reader (node text, memo text)", "")
	admin := session(t, f)
	admin("CREATE PUBLICATION everything FOR ALL TABLES")
	f.Setup("lists: {read: 'SELECT node, memo FROM reader'}\ntables: {memo: {send: {list: read, by: id}}}")
	f.HQ.Write("INSERT INTO reader VALUES ('a', 'm'), ('a', 'one')")
	f.Add("a")
	exchange(f)
	f.HQ.Expect(`SELECT relname FROM pg_class c WHERE relname ~ '^satchel_' AND relkind = 'r' AND relreplident <> 'f'
		AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)`)
}

func TestPostgresTimeLimitsOfApplications(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, memos, "")
	alter := alterDatabase(t, f)
	for _, limit := range []string{"statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout"} {
		alter("SET " + limit + " = 300")
	}
	f.Migrate("RESET ALL; SELECT pg_sleep(0.4)", "lists: {slow: \"SELECT 'a', 'm' FROM pg_sleep(0.4)\"}\n"+
		"tables: {memo: {send: {list: slow, by: id}}}")
	f.Add("a").Expect("SELECT body FROM memo", "first")
}

func TestPostgresSpellOfReadOnly(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, memos, memoRules)
	f.Add("a").Write("INSERT INTO memo VALUES ('n', 'waited')")
	f.Sync()
	alter := alterDatabase(t, f)
	alter("SET default_transaction_read_only = on")
	f.Load(memoRules)
	if _, err := f.Hub.Cycle(t.Context(), office.CycleOptions{}); err == nil ||
		!strings.Contains(err.Error(), "is read-only") {
		t.Errorf("the cycle gave %v", err)
	}
	f.Expect()
	alter("RESET ALL")
	exchange(f)
	f.HQ.Expect("SELECT body FROM memo WHERE id = 'n'", "waited")
}

func TestPostgresOptionsOfLibpq(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, memos, "")
	plain := f.HQ.Address
	f.HQ.Address += "&keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3&tcp_user_timeout=9000" +
		"&gssencmode=disable&sslcompression=0&fallback_application_name=x&options=-c%20work_mem%3D8MB&TimeZone=UTC"
	f.Setup(memoRules)
	f.HQ.Address = plain
	f.Add("a")
	exchange(f)
	f.Must(f.Hub.Backup(t.Context(), filepath.Join(f.Dir, "backup")))

	f.Must(os.WriteFile(f.Config(), fmt.Appendf(nil, "database: %q\n%s", plain+"&sslcrl=x", memoRules), 0o600))
	if _, err := office.Open(t.Context(), f.Config(), f.Options); err == nil ||
		!strings.Contains(err.Error(), "option sslcrl") {
		t.Errorf("an option that is not supported gave %v", err)
	}
}

// pooled returns a URL that leads to the same database through PgBouncer, in session mode.
func pooled(f *fleettest.Fleet) string {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil && os.Getenv("SATCHEL_TEST_ALL") == "" {
		f.T.Skip(err)
	}
	f.Must(err)
	server, err := url.Parse(f.HQ.Address)
	f.Must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.Must(err)
	f.Must(listener.Close())
	config := fmt.Sprintf("[databases]\n* = host=127.0.0.1 port=%s user=%s\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"+
		"listen_port = %d\nunix_socket_dir =\nauth_type = any\npool_mode = session\n",
		server.Port(), pgtest.Owner, listener.Addr().(*net.TCPAddr).Port)
	if os.Geteuid() == 0 {
		config += "user = nobody\n"
	}
	path := filepath.Join(f.Dir, "pgbouncer.ini")
	f.Must(os.WriteFile(path, []byte(config), 0o600))
	pooler := exec.CommandContext(f.T.Context(), program, path)
	f.Must(pooler.Start())
	f.T.Cleanup(func() { _ = pooler.Wait() }) // it is killed
	f.Await("PgBouncer", func() bool {
		conn, err := net.Dial("tcp", listener.Addr().String())
		return err == nil && conn.Close() == nil
	})
	return strings.Replace(f.HQ.Address, server.Host, listener.Addr().String(), 1)
}

func TestPostgresThroughPgBouncer(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, "CREATE SCHEMA office; SET search_path = office;"+memos, "")
	direct := f.HQ.Address + "&search_path=office"
	f.HQ.Address = pooled(f) + "&search_path=office&lock_timeout=5s"
	f.Setup(memoRules)
	f.Migrate("RESET search_path; CREATE INDEX ON memo (body)", memoRules)
	f.HQ.Address = direct
	f.Add("a")
	exchange(f)
}

func TestPostgresSwapsUnderConstraintsThatNodesLack(t *testing.T) {
	t.Parallel()
	for _, constraint := range []string{
		"UNIQUE (rank) DEFERRABLE", "UNIQUE (rank) DEFERRABLE INITIALLY DEFERRED",
		"EXCLUDE (rank WITH =) DEFERRABLE", "EXCLUDE (rank WITH =)",
	} {
		t.Run(constraint, func(t *testing.T) {
			t.Parallel()
			f := fleettest.New(t, fleettest.Postgres,
				"CREATE TABLE entry (id int PRIMARY KEY, rank int, "+constraint+");"+
					"INSERT INTO entry VALUES (1, 1), (2, 2), (3, 3)", "tables: {entry: {send: all}}")
			a := f.Add("a")
			a.Write("UPDATE entry SET rank = rank + 1")
			want := []string{"2", "3", "4"}
			if strings.Contains(constraint, "DEFERRABLE") {
				a.Write("UPDATE entry SET rank = 6 - rank")
				want = []string{"4", "3", "2"}
			}
			a.Write("INSERT INTO entry VALUES (4, 3)")
			f.Settle(2)
			f.Expect("a open constraint")
			f.HQ.Expect("SELECT rank FROM entry ORDER BY id", want...)
			f.Same("a", "entry", "SELECT * FROM entry")
		})
	}
}

func TestPostgresWritesThatAreSentElsewhere(t *testing.T) {
	t.Parallel()
	const tables = `CREATE TABLE event (id int PRIMARY KEY, note text);
		CREATE TABLE recent (PRIMARY KEY (id)) INHERITS (event);`
	for name, story := range map[string]struct{ script, want string }{
		"to an heir by a trigger": {`CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS
			$$ BEGIN INSERT INTO recent VALUES (new.*); RETURN NULL; END $$;
			CREATE TRIGGER route BEFORE INSERT ON event FOR EACH ROW EXECUTE FUNCTION route()`, "1|changed"},
		"to an heir by a rule": {`CREATE RULE route AS ON INSERT TO event WHERE new.id > 0
			DO INSTEAD INSERT INTO recent VALUES (new.*)`, "1|changed"},
		"a delete made an update by a rule": {`CREATE RULE keep AS ON DELETE TO event
			DO INSTEAD UPDATE event SET note = 'gone' WHERE id = old.id`, "1|changed 2|gone"},
		"an update dropped by a rule": {"CREATE RULE frozen AS ON UPDATE TO event DO INSTEAD NOTHING", "1|new"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fleettest.New(t, fleettest.Postgres, tables+story.script, "tables: {event: {send: all}}")
			a := f.Add("a")
			a.Write("INSERT INTO event VALUES (1, 'new'), (2, 'new')")
			f.Settle(1)
			a.Write("UPDATE event SET note = 'changed' WHERE id = 1", "DELETE FROM event WHERE id = 2")
			f.Settle(2)
			f.Expect()
			f.HQ.Expect("SELECT * FROM event ORDER BY id", strings.Fields(story.want)...)
			f.Same("a", "event", "SELECT * FROM event")
		})
	}
}
