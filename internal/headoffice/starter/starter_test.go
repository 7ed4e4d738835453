package starter_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite/hubdb"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/headoffice/starter"
	"github.com/satchel/satchel/internal/model/schema"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// start writes the starter of a database, and binds it as it is.
func start(t *testing.T, ddl string) (string, *plan.Plan) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "my #1.db")
	must(t, os.WriteFile(path, nil, 0o600))
	db, err := hubdb.Open(path, nil)
	must(t, err)
	defer db.Close()
	tx, err := db.Begin(t.Context(), engine.Migrate)
	must(t, err)
	defer tx.Rollback()
	_, err = tx.Run(ddl, nil, nil)
	must(t, err)
	described, err := tx.Describe()
	must(t, err)
	first, err := starter.Write(described, tx, path, starter.Choice{All: true})
	must(t, err)
	text := first.Text
	t.Logf("%s", text)
	file, err := rules.Parse("satchel.yaml", text)
	must(t, err)
	same(t, file.Database, path)
	p, _, err := plan.Bind(tx, plan.Input{Rules: file})
	must(t, err)
	return string(text), p
}

func TestOddSchemasBindAsWritten(t *testing.T) {
	text, p := start(t, `
CREATE TABLE "Order Lines" ("no" INT, "a: b" TEXT COLLATE NOCASE, "x, ${HOME} password",
  PRIMARY KEY ("no", "a: b")) WITHOUT ROWID;
CREATE TABLE "007" (id INTEGER PRIMARY KEY, boss REFERENCES "007", other REFERENCES "null", twice AS (id * 2));
CREATE TABLE "null" (id TEXT PRIMARY KEY, other INT REFERENCES "007", lost INT REFERENCES absent) STRICT;
CREATE TABLE "two
lines # ""x""" (code TEXT NOT NULL UNIQUE);
CREATE TABLE "no
key" (a UNIQUE);
CREATE TABLE invite (token TEXT PRIMARY KEY);
CREATE VIRTUAL TABLE search USING fts4(body);
CREATE VIEW everyone AS SELECT * FROM "007"`)
	var labels []string
	for _, table := range p.Tables {
		labels = append(labels, table.Label)
	}
	slices.Sort(labels)
	same(t, labels, []string{"007", "Order Lines", "null", "two\nlines # \"x\""})
	same(t, []int{len(p.Named("Order Lines").Fields), len(p.Node.Views)}, []int{0, 1})
	for _, want := range []string{
		`#   no\nkey: it has no primary key`,
		"#   invite: its key is token",
		"#   search: ",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("the file lacks %q", want)
		}
	}
}

func TestEmptyDatabase(t *testing.T) {
	_, p := start(t, "SELECT 1")
	same(t, len(p.Tables), 0)
}

func TestCredentialsAndStamps(t *testing.T) {
	_, p := start(t, `CREATE TABLE user (id INTEGER PRIMARY KEY,
		password TEXT NOT NULL, PasswordHash, encrypted_password, api_key, APIKey, resetToken, salt, pin INT,
		client_secret, password_changed_at, max_tokens INT, is_secret, basalt, secretary, token_id,
		created_at, updated_by, last_name,
		updated_at, last_update, ModifiedDate, lastModified, date_modified)`)
	user := p.Tables[0]
	var sent, stamps []string
	for _, f := range user.Fields {
		if f.Merge.Rule == "max" {
			stamps = append(stamps, f.Name)
		} else {
			sent = append(sent, f.Name)
		}
	}
	same(t, sent, strings.Fields("password_changed_at max_tokens is_secret basalt "+
		"secretary token_id created_at updated_by last_name"))
	same(t, stamps, strings.Fields("updated_at last_update ModifiedDate lastModified date_modified"))
	same(t, user.Accept, rules.Accept(0))
}

const application = `
CREATE TABLE auth_user (id INTEGER PRIMARY KEY, username TEXT, password TEXT NOT NULL, is_superuser BOOL);
CREATE TABLE auth_group (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE auth_user_groups (id INTEGER PRIMARY KEY, user_id INT, group_id INT);
CREATE TABLE django_migrations (id INTEGER PRIMARY KEY, app TEXT);
CREATE TABLE bird_migrations (id INTEGER PRIMARY KEY, app TEXT);
CREATE TABLE django_session (session_key TEXT PRIMARY KEY, session_data TEXT);
CREATE TABLE delayed_jobs (id INTEGER PRIMARY KEY, handler TEXT);
CREATE TABLE sessions (id INTEGER PRIMARY KEY, speaker TEXT);
CREATE TABLE authtoken_token (key TEXT PRIMARY KEY, user_id INT);
CREATE TABLE oauth2_provider_grant (id INTEGER PRIMARY KEY, code TEXT);
CREATE TABLE wp_users (ID INTEGER PRIMARY KEY, user_login TEXT, user_pass TEXT, user_activation_key TEXT);
CREATE TABLE wp_options (option_id INTEGER PRIMARY KEY, option_name TEXT, option_value TEXT);
CREATE TABLE wp_usermeta (umeta_id INTEGER PRIMARY KEY, meta_key TEXT, meta_value TEXT);
CREATE TABLE "Account" (id TEXT PRIMARY KEY, provider TEXT, id_token TEXT, session_state TEXT, token_type TEXT);
CREATE TABLE "Session" (id TEXT PRIMARY KEY, userId TEXT);
CREATE TABLE "_TeamToUser" (A INT REFERENCES driver, B INT REFERENCES auth_user, PRIMARY KEY (A, B));
CREATE TABLE spatial_ref_sys (srid INTEGER PRIMARY KEY, proj4text TEXT);
CREATE TABLE driver (id INTEGER PRIMARY KEY, name TEXT, isAdmin INT);
CREATE TABLE training_sessions (id INTEGER PRIMARY KEY, topic TEXT);
CREATE TABLE client (id INTEGER PRIMARY KEY, name TEXT, card_number INT NOT NULL, IBAN TEXT, ssn TEXT,
  tail AS (card_number % 10000))`

func TestAllErrsTowardsKeepingBack(t *testing.T) {
	text, p := start(t, application)
	got := map[string]string{}
	file, err := rules.Parse("satchel.yaml", []byte(text))
	must(t, err)
	var local []string
	for _, table := range file.Tables {
		if table.Local {
			local = append(local, table.Name)
		}
	}
	slices.Sort(local)
	same(t, local, []string{"Session", "delayed_jobs", "django_migrations", "django_session"})
	for _, table := range p.Tables {
		if slices.Contains(local, table.Label) {
			continue
		}
		got[table.Label] = table.Accept.String() + ":"
		for _, c := range p.Node.Table(table.ID).Columns {
			got[table.Label] += " " + c.Name
		}
	}
	same(t, got, map[string]string{
		"auth_user":         "none: id username is_superuser",
		"auth_group":        "none: id name",
		"auth_user_groups":  "none: id user_id group_id",
		"bird_migrations":   "none: id app",
		"wp_users":          "none: ID user_login",
		"Account":           "none: id provider token_type",
		"_TeamToUser":       "none: A B",
		"driver":            "none: id name isAdmin",
		"training_sessions": "all: id topic",
		"client":            "all: id name",
	})
	for _, table := range file.Tables {
		if table.Accept.Line != 0 && table.Accept.Value != 0 {
			t.Errorf("%s allows writes in so many words, which would satisfy the guard on lists", table.Name)
		}
	}
}

func TestOnlyChosenTablesAreSent(t *testing.T) {
	columns := []schema.Column{{Name: "id"}, {Name: "data"}}
	db := &schema.Database{Views: []schema.View{{Name: "busy"}}, Tables: []*schema.Table{
		{Name: "depot", Columns: columns, Key: []int{0}},
		{Name: "settings", Columns: columns, Key: []int{0}},
		{Name: "job", Extension: "pg_cron", Columns: columns, Key: []int{0}},
		{Name: "heap", Columns: columns},
	}}
	listed := func(text []byte) (names []string) {
		file, err := rules.Parse("satchel.yaml", text)
		must(t, err)
		for _, table := range file.Tables {
			names = append(names, table.Name+" "+table.Accept.Value.String())
			same(t, len(table.Columns), 2)
		}
		return names
	}
	write := func(choice starter.Choice) []byte {
		first, err := starter.Write(db, nil, "hub.db", choice)
		must(t, err)
		return first.Text
	}
	same(t, listed(write(starter.Choice{})), []string(nil))
	same(t, listed(write(starter.Choice{Tables: []string{"Settings"}})), []string{"settings none"})
	same(t, listed(write(starter.Choice{All: true})), []string{"depot all"})
	uncommented := regexp.MustCompile(`(?m)^# (  \w+:$|    \w+: .*)`).ReplaceAll(write(starter.Choice{}), []byte("$1"))
	same(t, listed(uncommented), []string{"depot all", "settings none", "job none"})

	for name, want := range map[string]string{
		"depto": `did you mean "depot"`,
		"busy":  "is a view",
		"heap":  "no primary key",
	} {
		_, err := starter.Write(db, nil, "hub.db", starter.Choice{Tables: []string{name}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", name, err, want)
		}
	}
}

func TestGroupsAndCounts(t *testing.T) {
	text, p := start(t, `CREATE TABLE lot (id INTEGER PRIMARY KEY,
		amount INT, tax REAL, currency TEXT, deposit NUMERIC, deposit_currency TEXT, weight REAL, weightUnit TEXT,
		lat REAL, lng REAL, starts_at DATETIME, ends_at DATETIME, valid_from DATE, valid_until DATE,
		from_name TEXT, price_list TEXT,
		UnitsInStock INT, view_count INT, account TEXT, discount INT, is_available INT, sold BOOLEAN, updated_at)`)
	var together []string
	for _, group := range p.Tables[0].Together {
		var names []string
		for _, id := range group {
			names = append(names, p.Tables[0].Field(id).Name)
		}
		together = append(together, strings.Join(names, " "))
	}
	same(t, together, []string{
		"amount tax currency", "deposit deposit_currency", "weight weightUnit",
		"lat lng", "starts_at ends_at", "valid_from valid_until",
	})
	// A suggestion takes effect once its # is gone, and not before.
	suggestion := regexp.MustCompile(`# (\w+: add)`)
	for text, want := range map[string][]string{
		text:                                    {"updated_at"},
		suggestion.ReplaceAllString(text, "$1"): {"UnitsInStock", "view_count", "updated_at"},
	} {
		file, err := rules.Parse("satchel.yaml", []byte(text))
		must(t, err)
		var merged []string
		for _, e := range file.Tables[0].Merge {
			merged = append(merged, e.Name)
		}
		same(t, merged, want)
	}
}

func TestNamesThatOnlyTheHubTellsApart(t *testing.T) {
	columns := []schema.Column{{Name: "id"}, {Name: "ID"}, {Name: "shape", Unusable: "it has no form at nodes"}}
	first, err := starter.Write(&schema.Database{Tables: []*schema.Table{
		{Name: "t", Namespace: "old", Qualified: true, Columns: columns, Key: []int{0}},
		{Name: "t", Namespace: "public", Columns: columns, Key: []int{0}},
	}}, nil, "postgres:///hub", starter.Choice{All: true})
	must(t, err)
	file, err := rules.Parse("satchel.yaml", first.Text)
	must(t, err)
	plain, old := file.Tables[0], file.Tables[1]
	same(t, []string{plain.Name, plain.As.Value}, []string{"t", ""})
	same(t, []string{old.Name, old.As.Value}, []string{"old.t", "old_t"})
	same(t, []string{old.Rename[0].Name, old.Rename[0].Value}, []string{"ID", "ID_2"})
	same(t, old.Omit[0].Value, "shape")
}
