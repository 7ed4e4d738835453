package postgres_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
)

func TestBlocksComeOutOfTheSequenceWhileApplicationsDrawFromIt(t *testing.T) {
	for _, c := range []struct{ options, open string }{
		{"", ""}, {"INCREMENT 7 CACHE 5", ""}, {"", "BEGIN; INSERT INTO job DEFAULT VALUES"},
	} {
		t.Run(c.options+c.open, func(t *testing.T) {
			identity := "GENERATED ALWAYS AS IDENTITY (START 1 " + c.options + ")"
			s := newHub(t, "CREATE TABLE job (id bigint "+identity+" PRIMARY KEY)")
			s.do(c.open)
			busy, stop := connect(t, s.url), make(chan struct{})
			var drawing sync.WaitGroup
			drawing.Go(func() {
				for {
					check(busy.try("INSERT INTO job SELECT FROM generate_series(1, 20)"))
					select {
					case <-stop:
						return
					default:
					}
				}
			})
			var blocks []string
			s.in(engine.ReadWrite, func(tx engine.Tx) {
				floor := int64(500)
				for range 30 {
					first := must(tx.Reserve(s.schema.Table("job"), floor, 100))
					s.equal(first >= floor, true)
					blocks = append(blocks, fmt.Sprintf("id BETWEEN %d AND %d", first, first+99))
					floor = first + 100
				}
			})
			close(stop)
			drawing.Wait()
			inBlocks := strings.Join(blocks, " OR ")
			s.equal(s.do("INSERT INTO job DEFAULT VALUES; SELECT count(*) FROM job WHERE "+inBlocks), "0")
		})
	}
}

func TestSequencesThatCannotGiveABlock(t *testing.T) {
	s := newHub(t, `CREATE TABLE tiny (id smallserial PRIMARY KEY);
		CREATE TABLE falling (id int GENERATED ALWAYS AS IDENTITY (INCREMENT -1) PRIMARY KEY);
		CREATE SEQUENCE n; CREATE TABLE doubled (id int PRIMARY KEY DEFAULT nextval('n') * 2)`)
	s.equal([]bool{s.schema.Table("falling").Generator, s.schema.Table("doubled").Generator}, []bool{false, false})
	tx := s.begin(engine.ReadWrite)
	s.equal(must(tx.Reserve(s.schema.Table("tiny"), 0, 30000)), int64(1))
	if _, err := tx.Reserve(s.schema.Table("tiny"), 0, 30000); err == nil || !strings.Contains(err.Error(), "no room") {
		t.Errorf("got %v", err)
	}
	s.equal(s.do("INSERT INTO tiny DEFAULT VALUES RETURNING id"), "30001")
}

func TestNextIDNeverRepeatsAndNobodyWaits(t *testing.T) {
	s := newHub(t, items+"CREATE TABLE job (id serial PRIMARY KEY)")
	item, job := s.captured("item"), s.captured("job")
	item.Leased, job.Leased = true, true
	s.install(item, job)
	s.do("SET lock_timeout = '2s'; INSERT INTO satchel_blocks VALUES (1, 'item', 100, 105), (1, 'item', 200, 202)")
	const take = "INSERT INTO item SELECT id FROM satchel_next_id WHERE name = 'item' RETURNING id"
	slow := connect(t, s.url)
	s.equal(slow.do("BEGIN;"+take), "100")
	s.equal(s.do(take), "101")
	s.do("INSERT INTO item VALUES (103); DELETE FROM item WHERE id = 103")
	s.cycle()
	s.equal(s.do("SELECT next FROM satchel_blocks ORDER BY next"), "104 200")
	s.in(engine.ReadWrite, func(tx engine.Tx) { must(tx.Exec("UPDATE satchel_blocks SET stop = stop")) })
	s.equal([]string{s.do(take), s.do(take), s.do(take), s.do(take)}, []string{"104", "200", "201", ""})
	s.equal(s.do("SELECT id FROM satchel_next_id WHERE name = 'job'"), "1")

	s.do("INSERT INTO satchel_blocks VALUES (1, 'item', 1000, 2000)")
	keys := make([]int, 200)
	var taking sync.WaitGroup
	for part := range slices.Chunk(keys, 50) {
		a := connect(t, s.url)
		taking.Go(func() {
			for i := range part {
				part[i] = must(strconv.Atoi(a.do("SELECT id FROM satchel_next_id WHERE name = 'item'")))
			}
		})
	}
	taking.Wait()
	slices.Sort(keys)
	s.equal(len(slices.Compact(keys)), 200)
}
