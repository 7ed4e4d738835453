package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

const parts = "CREATE TABLE part (id INTEGER PRIMARY KEY, price INT, cost INT);"

func partWith(keys string) string { return "tables: {part: {send: all, " + keys + "}}" }

func (h *hub) sends(table, columns string) {
	h.Helper()
	h.same(columnNames(h.plan.Node.Named(table)), words(columns))
}

func TestColumns(t *testing.T) {
	h := distributedHub(t, parts, partWith("columns: [PRICE, id]"))
	h.sends("part", "id price")
	h.exec("ALTER TABLE part ADD api_key TEXT")
	h.setup(partWith("columns: [id, price]"))
	h.warned(true, "the new column part.api_key stays at the hub")
	h.sends("part", "id price")
	h.setup(partWith("columns: [id, price, api_key, cost], omit: cost"))
	h.warned(false, "api_key")
	h.sends("part", "id price api_key")
	h.refuses(partWith("columns: price"), 2, "part.id is in the key")
	h.refuses(partWith("columns: [id, prize]"), 2, `did you mean "price"`)
}

func TestANewCredentialStopsSetup(t *testing.T) {
	h := distributedHub(t, parts, partWith("omit: cost"))
	h.exec("ALTER TABLE part ADD resetToken TEXT")
	h.refuses(partWith("omit: cost"), 2, "looks like a credential; add it to the table's `omit`, "+
		"or if nodes may have it, give the table `columns: [id, price, resetToken]`")
	h.setup(partWith("columns: [id, price, resetToken]"))
	h.sends("part", "id price resetToken")
	h.setup(partWith("omit: cost"))
	h.warned(true, "which look like secrets: resetToken")
}

func TestACredentialThatNodesDoNotHaveYetStopsSetup(t *testing.T) {
	h := newHub(t, "CREATE TABLE login (id INTEGER PRIMARY KEY, password TEXT)")
	login := func(keys string) string { return "tables: {login: {" + keys + "}}" }
	const stop = "login.password looks like a credential"
	h.refuses(login("send: all"), 2, stop)
	for _, withheld := range []string{"send: upload-only", "send: all, omit: password"} {
		h.setup(login(withheld))
		h.refuses(login("send: all"), 2, stop)
	}
	h.refuses("tables: {q: {send: all, key: id, query: SELECT * FROM login}}", 2, "q.password looks like a credential")
	h.setup("tables: {q: {send: all, key: id, query: 'SELECT id, password FROM login'}}")
	h.setup(login("send: all, columns: [id, password]"))
}

func TestOmissionsFollowTheirColumns(t *testing.T) {
	swap := []engine.Rename{
		{Table: "part", Column: "cost", To: "x"},
		{Table: "part", Column: "price", To: "cost"},
		{Table: "part", Column: "x", To: "price"},
	}
	for _, keys := range []string{"omit: cost", "columns: [id, price]"} {
		h := distributedHub(t, parts, partWith(keys))
		h.exec("ALTER TABLE part RENAME cost TO x; ALTER TABLE part RENAME price TO cost; " +
			"ALTER TABLE part RENAME x TO price")
		h.renames = swap
		h.refuses(partWith(keys), 2, "part.price is the omitted column cost under a new name")
		h.setup(partWith("columns: [id, cost]"))
		h.sends("part", "id cost")
	}

	h := distributedHub(t, parts, partWith("omit: cost"))
	h.exec("ALTER TABLE part ADD cost_new REAL; ALTER TABLE part ADD cost_centre TEXT")
	h.refuses(partWith("omit: cost"), 2, "part.cost_new is new, and looks like a copy")
	h.setup(partWith("omit: [cost, cost_new]"))
	h.sends("part", "id price cost_centre")
}

func TestOmissionsFollowIntoGeneratedColumns(t *testing.T) {
	h := newHub(t, parts+"ALTER TABLE part ADD gain AS (price - cost); "+
		"ALTER TABLE part ADD half AS (gain / 2); ALTER TABLE part ADD vat AS (price / 5)")
	h.setup(partWith("omit: cost"))
	h.sends("part", "id price vat")
	h.refuses(partWith("columns: [id, price, half]"), 2, "part.half is generated from gain")
	h.setup(partWith("columns: [id], compute: {gain: price - cost}"))
	h.sends("part", "id gain")
}

func TestOmissionsFollowIntoViews(t *testing.T) {
	h := newHub(t, parts+`CREATE TABLE job (id INTEGER PRIMARY KEY, cost INT);
		CREATE VIEW everything AS SELECT * FROM part;
		CREATE VIEW dear_jobs AS SELECT job.id FROM job JOIN part USING (id) WHERE job.cost > 5;
		CREATE VIEW outer_name AS SELECT id FROM job WHERE EXISTS (SELECT 1 FROM part WHERE cost > 5);
		CREATE VIEW through_view AS SELECT id FROM job WHERE EXISTS (SELECT 1 FROM everything WHERE cost > 5);
		CREATE VIEW alias AS SELECT price AS cost FROM part WHERE cost > 5;
		CREATE VIEW joined AS SELECT id FROM job NATURAL JOIN part;
		CREATE VIEW on_top AS SELECT * FROM outer_name;
		CREATE VIEW outlays AS SELECT id, cost AS outlay FROM part`)
	const tables = "tables:\n  part: {send: all, omit: cost}\n  job: {send: all}\n"
	h.setup(tables)
	var views []string
	for _, view := range h.plan.Node.Views {
		views = append(views, view.Name)
	}
	h.same(strings.Join(slices.Sorted(slices.Values(views)), " "), "dear_jobs everything")

	query := func(sql string) string { return tables + "  q: {send: all, key: id, query: '" + sql + "'}" }
	h.refuses(query("SELECT * FROM everything"), 5, "q.cost is made from the omitted column part.cost")
	h.refuses(query("SELECT * FROM outlays"), 5, "q.outlay is made from the omitted column part.cost")
	h.refuses(query("SELECT id, outlay FROM outlays"), 5, "give the table `columns: [id, outlay]`")
	for range 2 {
		h.setup(strings.Replace(query("SELECT * FROM outlays"), "key: id", "key: id, columns: [id, outlay]", 1))
		h.sends("q", "id outlay")
	}
}

func TestSecretIn(t *testing.T) {
	for want, names := range map[plan.Secret]string{
		plan.Credential: "user_pass password_bcrypt encrypted_password password_digest " +
			"reset_password_token otp_secret two_factor_recovery_codes sessionToken session_data " +
			"APIKey api_key_live key_hash SecurityStamp stripe_secret_key jwt " +
			"remember_digest hmac_key bearer privkey user_actkey invite_key session_id",
		plan.Identifier: "ssn card_number CreditCardNumber cvc iban bank_account_number routing_number " +
			"sort_code national_id nhs_number tax_id",
		"": "password_changed_at token_type token_id secretary passenger pass_mark compass pinned keyword company " +
			"has_password card_type bank_account_id postal_code contact_key",
	} {
		for _, name := range words(names) {
			if got := plan.SecretIn(schema.Column{Name: name, Affinity: value.Text}); got != want {
				t.Errorf("%s looks like %q, want %q", name, got, want)
			}
		}
	}
}
