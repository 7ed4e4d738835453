package main

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// figure is a measurement beside a yardstick from the same run. It prints its own rows.
type figure struct {
	name    string
	measure func(*fleet)
	// peer is set if the session extension is the yardstick, and perEngine if the hub's engine matters.
	peer, perEngine bool
}

var allFigures = []figure{
	{name: "upload", measure: upload, peer: true},
	{name: "line", measure: line, peer: true},
	{name: "cycle", measure: cycle, peer: true, perEngine: true},
	{name: "idle", measure: idle, perEngine: true},
	{name: "extract", measure: extract, peer: true, perEngine: true},
	{name: "absence", measure: absence},
	{name: "branch", measure: crossing, perEngine: true},
	{name: "chain", measure: manyShops, perEngine: true},
	{name: "capture", measure: capture},
	{name: "locks", measure: locks},
	{name: "heal", measure: heal},
	{name: "live", measure: live, perEngine: true},
	{name: "edit", measure: edit, perEngine: true},
	{name: "large", measure: large, perEngine: true},
	{name: "huge", measure: huge, perEngine: true},
	{name: "bulk", measure: massChanges, perEngine: true},
}

// figures prints the table of the named figures, or of all.
func (b *bench) figures(names []string) error {
	figures, err := choose(allFigures, names, func(f figure) string { return f.name })
	if err != nil {
		return err
	}
	engines, err := b.hubs()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(figures, func(f figure) bool { return f.peer }) {
		if err := b.buildPeer(); err != nil {
			return err
		}
	}
	b.header("Figure", "Hub", "Satchel", "Yardstick", "Ratio")
	for _, figure := range figures {
		for i, e := range engines {
			if i > 0 && !figure.perEngine {
				break
			}
			if err := b.withFleet(e, figure.measure); err != nil {
				return fmt.Errorf("%s on %s: %w", figure.name, e.title, err)
			}
		}
	}
	b.footer()
	return nil
}

func (f *fleet) report(what, ours, yardstick, ratio string) {
	if f.err == nil {
		f.bench.row(what, f.engine.title, ours, yardstick, ratio)
	}
}

func (f *fleet) compare(what string, ours time.Duration, yardstick string, theirs time.Duration) {
	ratio := fmt.Sprintf("%.2f", ours.Seconds()/theirs.Seconds())
	f.report(what, seconds(ours), seconds(theirs)+": "+yardstick, ratio)
}

func (f *fleet) reportPeak(what string, spent cost) {
	f.report(what, fmt.Sprintf("%.0f MiB", spent.peakMiB), "", "")
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

// upload measures the bytes that a rep sends for a day's work.
func upload(f *fleet) {
	reps := min(f.bench.reps, 20)
	start := f.wholesale(reps, nodeNames(reps)...)
	stick := f.path("stick")
	f.fail(os.Mkdir(stick, 0o700))
	var days []string
	for route := 1; route <= reps; route++ {
		days = append(days, script(slices.Concat(f.work(route)...)...))
		f.command(nil, "sync", rep(route)+".db", "--via", stick)
	}
	_, ours := f.sizeOf(stick)
	var done office.Cycle
	f.command(&done, "hub", "cycle", "--via", stick)
	f.expect("transactions applied", done.Transactions-done.Rejects, reps*visitsPerDay)
	theirs := f.peer(start, days, true).Compressed
	f.report("`upload`: a rep's day, with all framing",
		fmt.Sprintf("%d bytes", ours/reps),
		fmt.Sprintf("%d bytes: one net changeset under zstd -19", theirs/reps),
		fmt.Sprintf("%.2f", float64(ours)/float64(theirs)))
}

// cycle measures how long the hub takes to apply and distribute a day's work of the whole fleet.
func cycle(f *fleet) {
	start := f.wholesale(f.bench.reps, nodeNames(f.bench.reps)...)
	var visits []string
	changes := 0
	for route := 1; route <= f.bench.reps; route++ {
		for _, visit := range f.work(route) {
			visits = append(visits, script(visit...))
			changes += len(visit)
		}
		f.sync(rep(route))
	}
	f.hub.write(officeDay(newDice(f.bench.seed, -1), f.bench.reps))
	var done office.Cycle
	flush()
	apply := f.command(&done, "hub", "cycle", "--only", "apply")
	flush()
	both := apply.then(f.command(nil, "hub", "cycle", "--only", "distribute"))
	f.expect("transactions applied", done.Transactions-done.Rejects, len(visits))
	for _, node := range []string{rep(1), rep(f.bench.reps), supervisor(f.bench.reps)} {
		f.sync(node)
		f.expectSubset(node)
	}
	flush()
	peer := f.peer(start, visits, false)
	f.expect("changes that the peer applied", peer.Changes, changes)
	what := fmt.Sprintf("`cycle`: apply %d changes from %d reps", changes, f.bench.reps)
	f.compare(what, apply.wall, "the peer applies the same transactions", peer.Apply)
	f.compare("`cycle`: apply and distribute", both.wall, "the same", peer.Apply)
	f.reportPeak("`cycle`: the hub's peak memory", both)
}

// idle measures how a cycle with one change grows with the size of the fleet.
func idle(f *fleet) {
	tenth := max(1, f.bench.reps/10)
	f.wholesale(f.bench.reps, nodeNames(f.bench.reps)...)
	f.fail(f.bench.withFleet(f.engine, func(small *fleet) {
		small.wholesale(tenth, nodeNames(tenth)...)
		flush()
		times := map[*fleet][]time.Duration{}
		for turn := range 11 {
			for _, one := range []*fleet{f, small} {
				one.hub.write(fmt.Sprintf("UPDATE shop SET street = '%d Quay' WHERE id = 1", turn))
				times[one] = append(times[one], one.command(nil, "hub", "cycle").wall)
			}
		}
		f.sync(rep(1))
		f.expectSubset(rep(1))
		f.fail(small.err)
		what := fmt.Sprintf("`idle`: a cycle with one change, %d reps", f.bench.reps)
		f.compare(what, median(times[f]), fmt.Sprintf("the same with %d", tenth), median(times[small]))
	}))
}

// extract measures how long it takes to make a node that holds every route.
func extract(f *fleet) {
	rows := history(f.bench.seed, f.bench.sized(100))
	const postDirector = "INSERT INTO posting SELECT 'director', id FROM route"
	f.create(slices.Concat([]string{wholesaleSchema}, rows, []string{postDirector}), wholesaleRules)
	flush()
	ours := f.command(nil, "node", "add", "director")
	f.expectSubset("director")
	peer := f.peer([]string{wholesaleSchema}, []string{strings.Join(rows, "")}, false)
	what := fmt.Sprintf("`extract`: a new node of %d rows", peer.Changes)
	f.compare(what, ours.wall, "the peer applies them as one changeset", peer.Apply)
}

// capture measures what a node's triggers cost its application.
func capture(f *fleet) {
	const turns = 7
	f.wholesale(1, rep(1))
	f.node(rep(1)).use(func(db *sql.DB) error {
		_, err := db.Exec("VACUUM INTO ?", f.path("plain.db"))
		return err
	})
	var drop string
	f.node("plain").scan(`SELECT group_concat('DROP TRIGGER "' || name || '"', ';')`+
		" FROM sqlite_schema WHERE type = 'trigger'", &drop)
	f.node("plain").write(drop)
	k := f.keysOf(rep(1), "visit", "shelf", "purchase")
	count := f.bench.sized(2000)
	times := map[string][]time.Duration{}
	for turn := range turns {
		visits := day(newDice(f.bench.seed, turn), k, 1, count)
		for _, name := range []string{rep(1), "plain"} {
			flush()
			f.node(name).use(func(db *sql.DB) error {
				app := newApplication(db)
				_, app.err = db.Exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
				start := time.Now()
				for _, visit := range visits {
					app.run(statement{sql: "BEGIN"})
					app.run(visit...)
					app.run(statement{sql: "COMMIT"})
				}
				times[name] = append(times[name], time.Since(start))
				return app.err
			})
		}
	}
	f.sync(rep(1))
	f.command(nil, "hub", "cycle")
	const countVisits = "SELECT count(*) FROM visit"
	f.expect("visits at the hub", f.hub.number(countVisits), f.node("plain").number(countVisits))
	if f.err == nil {
		what := fmt.Sprintf("`capture`: an application commits %d visits", count)
		f.compare(what, median(times[rep(1)]), "the same without Satchel", median(times["plain"]))
	}
}

// large measures the peak memory for one very large transaction.
func large(f *fleet) {
	megabytes := f.bench.sized(500)
	schema := "CREATE TABLE photo (id INTEGER PRIMARY KEY, content " + f.engine.blob + ")"
	f.create([]string{schema}, "tables: {photo: {send: all}}", "ana", "ben")
	f.node("ana").write(fill("photo", megabytes, "i, randomblob(1000000)"))
	spent := f.sync("ana").then(f.command(nil, "hub", "cycle")).then(f.sync("ben"))
	_, sent := f.node("ana").digest("SELECT * FROM photo")
	if count, arrived := f.node("ben").digest("SELECT * FROM photo"); count != megabytes || arrived != sent {
		f.fail(errors.New("the photos did not arrive as they were sent"))
	}
	what := fmt.Sprintf("`large`: peak memory, one transaction of %d MB from node to hub to node", megabytes)
	f.reportPeak(what, spent)
}
