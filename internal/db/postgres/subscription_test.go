package postgres_test

import (
	"fmt"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/testing/pgtest"
)

// The server restarts to allow logical replication, so the test is not a parallel one.
func TestWhatASubscriptionWritesIsCaptured(t *testing.T) {
	source := pgtest.As(pgtest.Start(t), "postgres")
	connect(t, source).do("ALTER SYSTEM SET wal_level = logical")
	pgtest.Restart(t)
	const tables = "CREATE TABLE part (id serial PRIMARY KEY, name text); CREATE TABLE region (id int PRIMARY KEY)"
	publisher := connect(t, source)
	publisher.do(tables + "; INSERT INTO part VALUES (1, 'bolt'); CREATE PUBLICATION feed FOR ALL TABLES")

	s := newHub(t, tables)
	s.capture.Watched = []*schema.Table{s.schema.Table("region")}
	s.install(s.captured("part", "name"))
	admin := connect(t, pgtest.As(s.url, "postgres"))
	const subscribe = "CREATE SUBSCRIPTION feed CONNECTION '%s' PUBLICATION feed WITH (create_slot = false, %s)"

	// The first comes and goes between two cycles.
	publisher.do("SELECT pg_create_logical_replication_slot('brief', 'pgoutput')")
	publisher.do("INSERT INTO part VALUES (9, 'cog'); INSERT INTO region VALUES (9)")
	admin.do(fmt.Sprintf(subscribe, source, "slot_name = brief, copy_data = false"))
	s.await("TABLE region")
	admin.do("DROP SUBSCRIPTION feed")
	s.equal(s.lapsed(), []string{"part"})
	s.in(engine.Read, func(tx engine.Tx) { s.equal(must(tx.Touched(true)), []string{"region"}) })
	publisher.do("DELETE FROM part WHERE id = 9; DELETE FROM region")
	s.do("DELETE FROM part; DELETE FROM region")
	s.install(s.capture.Tables...)

	publisher.do("SELECT pg_create_logical_replication_slot('feed', 'pgoutput')")
	admin.do(fmt.Sprintf(subscribe, source, "copy_data = true"))
	defer admin.do("DROP SUBSCRIPTION feed")
	s.await("SELECT 1 FROM pg_subscription_rel HAVING bool_and(srsubstate IN ('s', 'r'))")
	s.equal(s.lapsed(), []string{"part", "region"})
	s.install(s.capture.Tables...)
	s.cycle()
	s.in(engine.ReadWrite, func(tx engine.Tx) { must(tx.Touched(false)) })

	publisher.do(`UPDATE part SET name = 'nut'; INSERT INTO part VALUES (2, 'pin'); DELETE FROM part WHERE id = 1;
		INSERT INTO region VALUES (1)`)
	s.await("TABLE region")
	s.equal(s.cycle(), []string{"U[1 bolt]", "D[1 nut]", "I[2]"})
	s.in(engine.Read, func(tx engine.Tx) { s.equal(must(tx.Touched(true)), []string{"region"}) })

	publisher.do("TRUNCATE part")
	s.await("SELECT 1 WHERE NOT EXISTS (TABLE part)")
	s.equal(s.cycle(), []string{"D[2 pin]"})
	s.equal(s.lapsed(), []string{})
}
