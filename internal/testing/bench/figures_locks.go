package main

import (
	"database/sql"
	"fmt"
	"os"
	"strings"
	"time"
)

// locks measures for how long Satchel keeps an application from writing.
func locks(f *fleet) {
	rows := f.bench.sized(1_000_000)
	rules := strings.Replace(accountsRules, "follow: account", `follow: account, where: "body <> ''"`, 1)
	f.create(accountsScripts(max(1, rows/4)), rules, "ana")
	f.reportWait(fmt.Sprintf("`hub setup` of %d rows, most under a `where`", rows), f.hub, "hub", "setup")
	f.command(nil, "hub", "cycle")
	f.sync("ana")

	f.changeRules(`body <> ''`, `length(body) > 0`)
	f.reportWait("`hub setup` that changes that `where`", f.hub, "hub", "setup")
	f.settle("ana")

	f.command(nil, "hub", "verify", "ana")
	f.command(nil, "hub", "cycle")
	f.reportWait(fmt.Sprintf("a comparison of %d rows", rows), f.node("ana"), "sync", "ana.db")
	f.settle("ana")

	f.command(nil, "node", "refresh", "ana")
	f.command(nil, "hub", "cycle")
	f.reportWait(fmt.Sprintf("a refresh of %d rows that do not differ", rows), f.node("ana"), "sync", "ana.db")
	f.expectAll("ana", "note")

	f.restoreUpToRefresh("ana")
	f.reportWait("the refresh after a `hub restore`", f.node("ana"), "sync", "ana.db")
	f.expect("lost notes at the node", f.node("ana").number("SELECT count(*) FROM note WHERE body = 'Lost'"), 0)
	f.settle("ana")

	f.save("migration.sql", "ALTER TABLE account ADD COLUMN phone TEXT")
	f.command(nil, "hub", "migrate", "migration.sql")
	f.command(nil, "hub", "cycle")
	f.reportWait("a sync that adds a column", f.node("ana"), "sync", "ana.db")

	f.node("ana").write(fill("note", rows, fmt.Sprintf("%d + i, 1, 'Imported line ' || i", newKey(0))))
	f.reportWait(fmt.Sprintf("packing %d rows", rows), f.node("ana"), "sync", "ana.db", "--only", "precomms")

	f.leaveFilesToMerge(f.bench.sized(100))
	f.reportWait("a cycle that merges the files of absent nodes", f.hub, "hub", "cycle")
}

// leaveFilesToMerge adds nodes that never call. The next cycle finds them absent, and merges their files.
func (f *fleet) leaveFilesToMerge(nodes int) {
	const accounts, territory, unanswered = 500, 3, 3
	f.hub.write(fill("holder", nodes, fmt.Sprint("'n' || (i - 1), ", territory)),
		fill("account (id, territory, code, rating)", accounts, fmt.Sprintf("-i, %d, 'Far ' || i, 0", territory)))
	f.command(nil, append([]string{"node", "add"}, numbered(nodes)...)...)
	rateAll := fmt.Sprint("UPDATE account SET rating = rating - id WHERE territory = ", territory)
	for range unanswered {
		f.hub.write(rateAll)
		f.command(nil, "hub", "cycle")
	}
	f.hub.write(rateAll)
}

// settle has a node and the hub exchange what they have for each other.
func (f *fleet) settle(node string) {
	for range 2 {
		f.command(nil, "hub", "cycle")
		f.sync(node)
	}
}

func (f *fleet) changeRules(old, now string) {
	rules, err := os.ReadFile(f.path("satchel.yaml"))
	f.fail(err)
	f.save("satchel.yaml", strings.Replace(string(rules), old, now, 1))
}

// restoreUpToRefresh has the hub lose a change that a node has. The node's next sync then gets its refresh.
func (f *fleet) restoreUpToRefresh(node string) {
	f.settle(node)
	f.command(nil, "hub", "backup", "backup")
	f.hub.write("UPDATE note SET body = 'Lost' WHERE account = 1")
	f.settle(node)
	f.command(nil, "hub", "restore", "backup", "--yes")
	for range 2 {
		f.sync(node)
		f.command(nil, "hub", "cycle")
	}
	f.expect("lost notes at the node", f.node(node).number("SELECT count(*) FROM note WHERE body = 'Lost'"), 3)
}

// reportWait runs a command while an application writes to a database all the time, and reports the longest
// that one write took.
func (f *fleet) reportWait(what string, d database, args ...string) {
	const pause = 5 * time.Millisecond
	var longest time.Duration
	var spent cost
	flush()
	d.address += "&_busy_timeout=600000&_journal_mode=WAL"
	d.use(func(db *sql.DB) error {
		if err := db.Ping(); err != nil {
			return err
		}
		done := make(chan cost)
		go func() { done <- f.command(nil, args...) }()
		app := newApplication(db)
		for rating := 1; ; rating++ {
			began := time.Now()
			app.run(rate(1, rating))
			longest = max(longest, time.Since(began))
			select {
			case spent = <-done:
				return app.err
			case <-time.After(pause):
			}
		}
	})
	ratio := fmt.Sprintf("%.2f", longest.Seconds()/spent.wall.Seconds())
	what = "`locks`: an application's longest wait during " + what
	f.report(what, seconds(longest), spent.String()+": the command", ratio)
}
