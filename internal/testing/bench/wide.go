package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/satchel/satchel/client"
)

// scenario is a feature at a size. Its title has a %d for that.
type scenario struct {
	name, title string
	size        int
	play        func(t *trial, size int)
	// hubOnly is set if no node's sync is a step, so that HTTP has no part in it.
	hubOnly bool
}

var allScenarios = []scenario{
	{name: "keys", title: "%d rows with text and UUID keys", size: 20_000, play: textKeys},
	{name: "columns", title: "%d rows of 100 columns, inserted and updated", size: 2_000, play: manyColumns},
	{name: "bulk", title: "%d rows in one transaction", size: 50_000, play: oneTransaction},
	{name: "singles", title: "%d one-row transactions", size: 100_000, play: manyTransactions},
	{name: "deletes", title: "%d accounts deleted, with their notes", size: 10_000, play: deletes},
	{name: "cascades", title: "%d deletes that cascade at the hub, one in 100 rejected", size: 5_000, play: cascades},
	{name: "pending", title: "%d pending transactions at a sync", size: 10_000, play: pending},
	{name: "unfit", title: "%d pending transactions, of which half no longer fit", size: 10_000, play: unfit},
	{name: "backlog", title: "%d files from one node in one call", size: 1_000, play: backlog},
	{name: "territory", title: "a territory of %d accounts reassigned", size: 10_000, play: territory},
	{name: "follow", title: "%d rows moved through a five-deep `follow`", size: 30_000, play: deepFollow},
	{name: "list", title: "a list of %d pairs, frozen and then changed", size: 1_000_000, play: longList},
	{name: "catalogue", title: "%d new prices, sent to a node for every 200", size: 10_000, play: catalogue},
	{name: "tables", title: "%d tables, set up and written to", size: 200, play: manyTables},
	{name: "merge", title: "%d rows changed at three sites, merged by `add` and `priority`", size: 10_000, play: merged},
	{name: "counter", title: "%d transactions that add to one row", size: 50_000, play: counter},
	{name: "check", title: "%d rows under a `check` that reads another table", size: 20_000, play: checked},
	{name: "instead", title: "%d deletes replaced by `instead`", size: 5_000, play: replaced},
	{name: "renumber", title: "%d transactions from two nodes that choose the same keys", size: 10_000, play: renumbered},
	{name: "referenced", title: "%d `referenced_by` rows, made, moved and changed", size: 10_000, play: referenced},
	{name: "query", title: "a `query` table of %d totals, and a `compute`", size: 50_000, play: shaped},
	{name: "requests", title: "%d requests that each reassign an account", size: 5_000, play: handedOver},
	{name: "asked", title: "%d requests to a node", size: 2_000, play: askedOfNode},
	{name: "refused", title: "%d transactions, of which half break a constraint", size: 4_000, play: halfRefused},
	{name: "strays", title: "%d transactions, of which one in 2,500 breaks a constraint", size: 25_000, play: fewRefused},
	{name: "dangling", title: "%d transactions, of which half break a foreign key", size: 2_000, play: halfDangling},
	{name: "orphans", title: "%d transactions, of which one in 2,500 breaks a deferred foreign key", size: 25_000, play: fewOrphans},
	{name: "boulders", title: "%d transactions, of which five have 3,000 rows and break a constraint", size: 50_000, play: largeRefused},
	{name: "denied", title: "%d transactions, of which half are denied", size: 4_000, play: halfDenied},
	{name: "crowd", title: "%d nodes, each with 500 new rows and a denial", size: 100, play: crowd, hubOnly: true},
	{name: "rejects", title: "%d open rejects, listed and retried", size: 10_000, play: openRejects},
	{name: "held", title: "%d transactions held in a chain, and released", size: 5_000, play: held},
	{name: "aside", title: "%d rows that a node refuses, and a retry", size: 10_000, play: setAside},
	{name: "add", title: "`node add` of %d nodes, a cycle to all, and `hub status`", size: 2_000, play: addNodes, hubOnly: true},
	{name: "verify", title: "`hub verify --repair` of %d rows", size: 100_000, play: verify},
	{name: "migrate", title: "`hub migrate` of %d rows", size: 100_000, play: migrate},
	{name: "refresh", title: "`node refresh` of %d rows", size: 100_000, play: refresh},
	{name: "absent", title: "a node that is back after %d cycles", size: 500, play: absent},
	{name: "restored", title: "a node restored from a backup with %d unsent transactions", size: 10_000, play: restored},
	{name: "idle", title: "ten idle syncs of a node with %d rows", size: 100_000, play: idleSyncs},
}

// scenarios prints a row for each scenario and engine, and a column for each
// interface. One that fails does not stop the others.
func (b *bench) scenarios(names []string) error {
	scenarios, namesErr := choose(allScenarios, names, func(s scenario) string { return s.name })
	ways, waysErr := choose([]way{byCommand, byAPI, byHTTP}, strings.Split(b.interfaces, ","), func(w way) string { return w.name })
	engines, enginesErr := b.hubs()
	if err := errors.Join(namesErr, waysErr, enginesErr); err != nil {
		return err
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
					cell, failures = "failed", errors.Join(failures, err)
				}
				cells = append(cells, cell)
			}
			b.row(cells...)
		}
	}
	b.footer()
	return failures
}

// cell gives the cost at full size, and how many times the time at a tenth that is.
func (b *bench) cell(s scenario, e engine, w way) (string, error) {
	if s.hubOnly && w == byHTTP {
		return "", nil
	}
	tenth, err := b.try(s, e, w, max(2, b.sized(s.size)/10))
	if err != nil {
		return "", err
	}
	full, err := b.try(s, e, w, max(2, b.sized(s.size)))
	return fmt.Sprintf("%s, ×%.1f", full, full.wall.Seconds()/tenth.wall.Seconds()), err
}

func (b *bench) try(s scenario, e engine, w way, size int) (cost, error) {
	t := &trial{way: w, label: fmt.Sprintf("%s-%s-%s-%d", s.name, e.name, w.name, size), openNodes: map[string]*client.Node{}}
	err := b.withFleet(e, func(f *fleet) {
		t.fleet = f
		s.play(t, size)
	})
	if err != nil {
		return cost{}, fmt.Errorf("%s: %w", t.label, err)
	}
	return t.spent, nil
}
