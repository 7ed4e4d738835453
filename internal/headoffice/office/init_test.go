package office_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestInitLeavesOutAnExtensionsTables(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres,
		stockroom+"; CREATE EXTENSION citext; ALTER EXTENSION citext ADD TABLE visitor", "")
	initWith(f, office.InitOptions{All: true})
	text, err := os.ReadFile(f.Config())
	f.Must(err)
	if !strings.Contains(string(text), "\n#   visitor:\n") || !strings.Contains(string(text), "\n  crate:\n") {
		t.Errorf("the first rules are\n%s", text)
	}
}

// initWith writes a fleet's first rules, in place of any that it has.
func initWith(f *fleettest.Fleet, choice office.InitOptions) (rules string, report office.InitReport) {
	f.T.Helper()
	f.Must(os.RemoveAll(f.Config()))
	report, err := office.Init(f.T.Context(), f.HQ.Address, f.Config(), office.Options{}, choice)
	f.Must(err)
	text, err := os.ReadFile(f.Config())
	f.Must(err)
	_, rules, _ = strings.Cut(string(text), "\n# mailbox:")
	return "# mailbox:" + rules, report
}

func wantGap(t *testing.T, report office.InitReport, parts ...string) {
	t.Helper()
	wantError(t, errors.New(strings.Join(report.Gaps, "\n")), parts...)
}

func TestInitChoosesFormsFromTheData(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres,
		`CREATE TABLE coin (id numeric PRIMARY KEY, price numeric, wei numeric(40, 18));
		CREATE TABLE trade (id int PRIMARY KEY, coin numeric REFERENCES coin, fee numeric(6, 2));
		INSERT INTO coin VALUES (1, 9, 1.000000000000000001), (12345678901234567890, 100.50, 2);
		INSERT INTO trade VALUES (1, 1.0, 2.5)`, "")
	for _, framework := range []string{"", "prisma"} {
		if framework != "" {
			f.HQ.Write("CREATE TABLE _prisma_migrations (id text PRIMARY KEY, migration_name text)")
		}
		rules, report := initWith(f, office.InitOptions{All: true, Tables: []string{"coin"}})
		if report.Framework != framework {
			t.Errorf("the framework is %q, want %q", report.Framework, framework)
		}
		wantGap(t, report, "compare as text", "coin.id, coin.wei, trade.coin")
		f.Setup(rules)
		f.Add("at"+framework).Expect("SELECT wei, typeof(price) = 'text', fee FROM coin JOIN trade ON coin = coin.id",
			"1.000000000000000001|0|2.5")
	}
}

func TestInitSendsPasswordsOnlyWhereAsked(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, `CREATE TABLE django_migrations (id INTEGER PRIMARY KEY, app TEXT, name TEXT);
			CREATE TABLE auth_user (id INTEGER PRIMARY KEY, email TEXT, username TEXT UNIQUE, password TEXT NOT NULL,
				last_login TIMESTAMP, is_superuser INTEGER, api_key TEXT);
			CREATE TABLE django_admin_log (id INTEGER PRIMARY KEY, user_id INTEGER NOT NULL
				REFERENCES auth_user, note TEXT);
			CREATE TABLE authtoken_token (id INTEGER PRIMARY KEY, owner INTEGER);
			CREATE TABLE heap (line TEXT);
			INSERT INTO auth_user VALUES (1, '', 'ann', 'of ann', NULL, 0, 'k'), (2, '', 'bob', 'of bob', NULL,
				1, 'k')`, "")
		rules, report := initWith(f, office.InitOptions{All: true})
		wantGap(t, report, "Nobody can log in, since auth_user.password", "--logins", "{param: login, by: username}",
			"omitted columns: auth_user.api_key.", "private: authtoken_token.", "in the file: heap.",
			"a reject: auth_user.")
		f.Setup(rules)
		a, b := f.Add("a", "login=ann"), f.Add("b", "login=ann", "login=bob")
		a.Expect("SELECT username, password FROM auth_user ORDER BY id", "ann|!", "bob|!")

		rules, _ = initWith(f, office.InitOptions{All: true, Logins: true})
		f.Setup(rules)
		f.Settle(1)
		a.Expect("SELECT password FROM auth_user", "of ann")
		b.Expect("SELECT password FROM auth_user ORDER BY id", "of ann", "of bob")

		a.Write("UPDATE auth_user SET last_login = '2030-01-02 09:00:00'",
			"INSERT INTO django_admin_log VALUES (7, 1, 'saved')")
		b.Write("UPDATE auth_user SET last_login = '2030-01-01 09:00:00'")
		f.Settle(1)
		f.Expect()
		b.Expect("SELECT +last_login, note FROM auth_user JOIN django_admin_log ON user_id = auth_user.id",
			"2030-01-02 09:00:00|saved")

		a.Write("UPDATE auth_user SET is_superuser = 1")
		b.Write("UPDATE auth_user SET password = 'taken' WHERE id = 2")
		f.Settle(1)
		f.Expect("a open denied", "b open denied")
	})
}

func TestLoginsBringTheAccountsThatRowsReferTo(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, `
			CREATE TABLE users (id INTEGER PRIMARY KEY, username TEXT NOT NULL, password TEXT NOT NULL);
			CREATE TABLE visit (id INTEGER PRIMARY KEY, note TEXT, vet INTEGER REFERENCES users,
				nurse INTEGER REFERENCES users);
			INSERT INTO users VALUES (1, 'ann', 'a'), (2, 'bob', 'b'), (3, 'cy', 'c'), (4, 'root', 'r');
			INSERT INTO visit (id, vet) VALUES (1, 2)`, "")
		rules, report := initWith(f, office.InitOptions{All: true, Logins: true})
		wantGap(t, report, "rows of visit refer to", "with their passwords")
		f.Setup(rules)
		a, c := f.Add("a", "login=ann"), f.Add("c", "login=cy")
		a.Expect("SELECT username FROM users ORDER BY id", "ann", "bob")

		c.Write("INSERT INTO visit (vet, nurse) VALUES (2, 3)")
		f.Settle(1)
		f.Expect()
		a.Expect("SELECT username FROM users ORDER BY id", "ann", "bob", "cy")
		c.Expect("SELECT username FROM users ORDER BY id", "bob", "cy")
	})
}
