package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/client"
)

// scenario is a feature at a size. Its title has a %d for the size.
type scenario struct {
	name, title string
	size        int
	// play runs the scenario. What it does through the trial is measured, and what it does through the fleet is not.
	play func(f *fleet, t *trial, size int)
	// hubOnly is set if no node's sync is a step, so that HTTP has no part in it.
	hubOnly bool
	// httpOnly is set if the steps need `hub serve`.
	httpOnly bool
	// long is set if the scenario takes minutes, and so runs only when it is named.
	long bool
}

var allScenarios = []scenario{
	{
		name: "keys", size: 20_000, play: textKeys,
		title: "%d rows with text and UUID keys",
	},
	{
		name: "columns", size: 2_000, play: manyColumns,
		title: "%d rows of 100 columns, inserted and updated",
	},
	{
		name: "bulk", size: 50_000, play: oneTransaction,
		title: "%d rows in one transaction",
	},
	{
		name: "singles", size: 100_000, play: manyTransactions,
		title: "%d one-row transactions",
	},
	{
		name: "deletes", size: 10_000, play: deletes,
		title: "%d accounts deleted, with their notes",
	},
	{
		name: "cascades", size: 5_000, play: cascades,
		title: "%d deletes that cascade at the hub, one in 100 rejected",
	},
	{
		name: "pending", size: 10_000, play: pending,
		title: "%d pending transactions at a sync",
	},
	{
		name: "unfit", size: 10_000, play: unfit,
		title: "%d pending transactions, of which half no longer fit",
	},
	{
		name: "backlog", size: 1_000, play: backlog,
		title: "%d files from one node in one call",
	},
	{
		name: "territory", size: 10_000, play: territory,
		title: "a territory of %d accounts reassigned",
	},
	{
		name: "follow", size: 30_000, play: deepFollow,
		title: "%d rows moved through a five-deep `follow`",
	},
	{
		name: "list", size: 1_000_000, play: longList,
		title: "a list of %d pairs, frozen and then changed",
	},
	{
		name: "catalogue", size: 10_000, play: catalogue,
		title: "%d new prices, sent to a node for every 200",
	},
	{
		name: "tables", size: 200, play: manyTables,
		title: "%d tables, set up and written to",
	},
	{
		name: "merge", size: 10_000, play: merged,
		title: "%d rows changed at three sites, merged by `add` and `priority`",
	},
	{
		name: "counter", size: 50_000, play: counter,
		title: "%d transactions that add to one row",
	},
	{
		name: "check", size: 20_000, play: checked,
		title: "%d rows under a `check` that reads another table",
	},
	{
		name: "instead", size: 5_000, play: replaced,
		title: "%d deletes replaced by `instead`",
	},
	{
		name: "renumber", size: 10_000, play: renumbered,
		title: "%d transactions from two nodes that choose the same keys",
	},
	{
		name: "referenced", size: 10_000, play: referenced,
		title: "%d `referenced_by` rows, made, moved and changed",
	},
	{
		name: "query", size: 50_000, play: queryTable,
		title: "a `query` table of %d totals, and a `compute`",
	},
	{
		name: "requests", size: 5_000, play: handedOver,
		title: "%d requests that each reassign an account",
	},
	{
		name: "asked", size: 2_000, play: requestsToNode,
		title: "%d requests to a node",
	},
	{
		name: "refused", size: 4_000, play: halfRefused,
		title: "%d transactions, of which half break a constraint",
	},
	{
		name: "strays", size: 25_000, play: fewRefused,
		title: "%d transactions, of which one in 2,500 breaks a constraint",
	},
	{
		name: "dangling", size: 2_000, play: halfDangling,
		title: "%d transactions, of which half break a foreign key",
	},
	{
		name: "orphans", size: 25_000, play: fewOrphans,
		title: "%d transactions, of which one in 2,500 breaks a deferred foreign key",
	},
	{
		name: "boulders", size: 50_000, play: largeRefused,
		title: "%d transactions, of which five have 3,000 rows and break a constraint",
	},
	{
		name: "denied", size: 4_000, play: halfDenied,
		title: "%d transactions, of which half are denied",
	},
	{
		name: "crowd", size: 100, play: manyDenyingNodes, hubOnly: true,
		title: "%d nodes, each with 500 new rows and a denial",
	},
	{
		name: "rejects", size: 10_000, play: openRejects,
		title: "%d open rejects, listed and retried",
	},
	{
		name: "held", size: 5_000, play: held,
		title: "%d transactions held in a chain, and released",
	},
	{
		name: "aside", size: 10_000, play: setAside,
		title: "%d rows that a node refuses, and a retry",
	},
	{
		name: "add", size: 2_000, play: addNodes, hubOnly: true,
		title: "`node add` of %d nodes, a cycle to all, and `hub status`",
	},
	{
		name: "join", size: 200_000, play: join, httpOnly: true,
		title: "`join` of a node with %d rows",
	},
	{
		name: "adopt", size: 100_000, play: adopt, httpOnly: true,
		title: "`join --adopt` of %d rows, and one in 100 more that the hub lacks",
	},
	{
		name: "backup", size: 1_000_000, play: backup, hubOnly: true,
		title: "`hub backup` of %d rows",
	},
	{
		name: "restore", size: 100_000, play: restore,
		title: "`hub restore` of %d rows, and a node that brings back one in 100 more",
	},
	{
		name: "console", size: 2_000, play: consolePages, httpOnly: true,
		title: "seven pages of the console, with %d nodes and as many rejects",
	},
	{
		name: "verify", size: 100_000, play: verify,
		title: "`hub verify --repair` of %d rows",
	},
	{
		name: "migrate", size: 100_000, play: migrate,
		title: "`hub migrate` of %d rows",
	},
	{
		name: "refresh", size: 100_000, play: refresh,
		title: "`node refresh` of %d rows",
	},
	{
		name: "absent", size: 500, play: absent,
		title: "a node that is back after %d cycles",
	},
	{
		name: "away", size: 10_000, play: manyAway,
		title: "20 cycles with one change for %d absent nodes, of which one then calls",
	},
	{
		name: "week", size: 100_000, play: week, httpOnly: true, long: true,
		title: "a week of %d nodes and two servers, in which one node in 20 calls each day",
	},
	{
		name: "restored", size: 10_000, play: restored,
		title: "a node restored from a backup with %d unsent transactions",
	},
	{
		name: "idle", size: 100_000, play: idleSyncs,
		title: "ten idle syncs of a node with %d rows",
	},
}

// scenarios prints a row for each scenario and engine, and a column for each
// interface. One that fails does not stop the others.
func (b *bench) scenarios(names []string) error {
	scenarios, namesErr := choose(allScenarios, names, func(s scenario) string { return s.name })
	ways, waysErr := choose(allWays, strings.Split(b.interfaces, ","), func(w way) string { return w.name })
	engines, enginesErr := b.hubs()
	if err := errors.Join(namesErr, waysErr, enginesErr); err != nil {
		return err
	}
	if len(names) == 0 {
		scenarios = slices.DeleteFunc(scenarios, func(s scenario) bool { return s.long })
	}
	titles := []string{"Scenario", "Hub"}
	for _, w := range ways {
		titles = append(titles, w.title)
	}
	b.header(titles...)
	var failures error
	for _, s := range scenarios {
		for _, e := range engines {
			cells := []string{fmt.Sprintf("`%s`: "+s.title, s.name, b.sized(s.size)), e.title}
			for _, w := range ways {
				cell, err := b.cell(s, e, w)
				if b.ctx.Err() != nil {
					return b.ctx.Err()
				}
				if err != nil {
					cell = "failed"
					failures = errors.Join(failures, err)
				}
				cells = append(cells, cell)
			}
			b.row(cells...)
		}
	}
	b.footer()
	return failures
}

// cell returns a scenario's cost at full size, and the ratio of its time to the time at a tenth of the size.
func (b *bench) cell(s scenario, e engine, w way) (string, error) {
	if s.hubOnly && w == byHTTP || s.httpOnly && w != byHTTP {
		return "", nil
	}
	tenth, err := b.runTrial(s, e, w, max(2, b.sized(s.size)/10))
	if err != nil {
		return "", err
	}
	full, err := b.runTrial(s, e, w, max(2, b.sized(s.size)))
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s, ×%.1f", full, full.wall.Seconds()/tenth.wall.Seconds()), nil
}

func (b *bench) runTrial(s scenario, e engine, w way, size int) (cost, error) {
	t := &trial{
		ctx:       b.ctx,
		way:       w,
		label:     fmt.Sprintf("%s-%s-%s-%d", s.name, e.name, w.name, size),
		openNodes: map[string]*client.Node{},
	}
	err := b.withFleet(e, func(f *fleet) {
		t.fleet = f
		s.play(f, t, size)
	})
	if err != nil {
		return cost{}, fmt.Errorf("%s: %w", t.label, err)
	}
	return t.spent, nil
}
