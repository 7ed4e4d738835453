package plan_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/satchel/satchel/internal/db/postgres"
	"github.com/satchel/satchel/internal/testing/pgtest"
)

func TestABackupRoleIsWarnedOf(t *testing.T) {
	h := &hub{T: t, dir: t.TempDir()}
	url := pgtest.Start(t)
	var err error
	h.db, err = postgres.Open(t.Context(), url)
	h.must(err)
	h.create("CREATE TABLE farm (id int PRIMARY KEY)")
	admin, err := pgx.Connect(t.Context(), pgtest.As(url, "postgres"))
	h.must(err)
	defer admin.Close(t.Context())
	role := "dump_" + admin.Config().Database
	_, err = admin.Exec(t.Context(), "CREATE ROLE "+role+" LOGIN; GRANT SELECT ON farm TO "+role)
	h.must(err)
	h.setup("tables: {farm: {send: all}}")
	h.warned(true, "pg_dump fails under them: "+role)
}

func TestPostgresHub(t *testing.T) {
	h := &hub{T: t, dir: t.TempDir()}
	var err error
	h.db, err = postgres.Open(t.Context(), pgtest.Start(t))
	h.must(err)
	h.create(`CREATE SCHEMA old;
		CREATE TABLE duty (vet text, region integer);
		CREATE TABLE farm (id serial PRIMARY KEY, region integer NOT NULL,
			owed numeric(10, 2), tags text[], seen timestamptz);
		CREATE TABLE old.farm (id integer PRIMARY KEY REFERENCES public.farm, "Name" text, name text)`)
	const text = `lists: {duties: "SELECT vet, region FROM duty", own: "SELECT :node"}
tables:
  Farm:
    send: [{list: duties, by: region, where: "tags[region] = 'a'"}, {list: duties}, {list: own}]
    merge: {owed: add, seen: {sql: "greatest(:hub, :incoming)"}, region: {sql: ":hub + :incoming - :base"}}
    check: EXISTS (SELECT FROM duty WHERE vet = :node)
    ids: {bits: 64}
    compute: {first: "tags[1]::text"}
    instead: {delete: "UPDATE farm SET owed = :old.owed WHERE id = :old.id"}
  old.farm: {send: {follow: farm}, as: history, rename: {Name: title}}
  sizes: {send: {param: region, by: region}, key: region, query: "SELECT region, count(*) AS n FROM farm GROUP BY 1"}
requests:
  next: {allow: all, sql: SELECT id FROM satchel_next_id}
`
	h.setup(text)
	farm, history := h.plan.Named("farm"), h.plan.Node.Named("history")
	h.same(farm.Names(farm.Routing), words("id tags region"))
	h.same(farm.Bits, 32)
	h.same(columnNames(history), words("id title name"))
	h.same(history.Namespace, "")
	h.same(history.Columns[0].Native, "")
	h.same(history.References[0].Table, "farm")
	h.must(h.drift())
	for _, list := range h.plan.Lists {
		if !list.PerNode {
			h.same(len(h.exec(list.SQL)), 0)
		}
	}

	h.plan.MarkDistributed()
	h.setup(text)
	h.same(len(h.reloads()), 0)
	h.same(h.plan.Node.Version, uint32(1))
	h.refuses("tables: {farm: {send: {where: seen > now()}}}", 2, "as the time does")
	h.refuses("tables: {farm: {send: {where: region}}, old.farm: {send: {where: 'nam = 1'}}}", 2, "boolean")
	h.refuses("tables: {farm: {send: all}, old.farm: {send: all, omit: Name}}", 2, "would both be farm")
	h.setup("tables: {farm: {send: all}}")
	h.same(h.exec("SELECT to_regclass('satchel_query_sizes')::text"), [][]any{{nil}})
}
