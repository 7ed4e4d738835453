package main

import (
	"database/sql"
	"fmt"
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

	f.command(nil, "node", "refresh", "ana")
	f.command(nil, "hub", "cycle")
	f.reportWait(fmt.Sprintf("a refresh of %d rows that do not differ", rows), f.node("ana"), "sync", "ana.db")
	f.expectAll("ana", "note")

	f.node("ana").write(fill("note", rows, fmt.Sprintf("%d + i, 1, 'Imported line ' || i", newKey(0))))
	f.reportWait(fmt.Sprintf("packing %d rows", rows), f.node("ana"), "sync", "ana.db", "--only", "precomms")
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
