package sim

import (
	"context"
	"net/http/httptest"
	"os"
	"slices"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
)

// The files tree*.go are the runs with branches. A verdict there is provisional, so the model of one hub does not
// apply. Such a run has one schema, in which head office's triggers keep an audit of all that it applies, and checks
// that audit against what each transaction saw and wrote.

// tree is the fleet of a run with branches.
type tree struct {
	// world lends its dice, clocks, faults and trace. It has no hub and no sites.
	*world
	top *member
	// members has the top first, and every branch before its nodes.
	members []*member
	// txs has the transactions by mark. The first stands for survivors.
	txs []*treeTx
	// verdicts has every reject that any hub has had, as it was first seen.
	verdicts []treeReject
	// tokens has the token of each call to a node, by its id.
	tokens map[int64]string
	// migrations counts the changes of the schema.
	migrations int
	// moved is set once an account may have changed its region.
	moved bool
	// recovered is set once a hub has been restored or rebuilt.
	recovered bool
}

// member is a database of the tree: the top, a branch or a plain node.
type member struct {
	name, file string
	// above is nil at the top.
	above *member
	// regions are those whose accounts the member holds.
	regions []int
	isHub   bool
	// narrows is set if the member is a branch whose own rules give its nodes less than it holds.
	narrows bool

	app    *application
	node   *client.Node
	hub    *office.Hub
	server *httptest.Server

	// marks has the transactions that were committed in it, or in what it was copied from.
	marks marks
	// downUntil is the step at which its line upward works again.
	downUntil int
	// forked is set if it has been restored or copied.
	forked      bool
	backup      image
	backupMarks marks
	// hubBackup is the path of a hub's last backup, if that can be restored.
	hubBackup string
}

// path returns the member's name as the top knows it.
func (m *member) path() string {
	if m.above.above == nil {
		return m.name
	}
	return m.above.path() + "/" + m.name
}

// treeAction is a kind of step in a run with branches.
type treeAction struct {
	name   string
	weight int
	take   func(*tree)
}

var treeEveryday = []treeAction{
	{"node writes", 60, (*tree).nodeWrites},
	{"office writes", 12, (*tree).officeWrites},
	{"sync", 40, (*tree).someSync},
	{"cycle", 20, (*tree).someCycle},
	{"exchange", 50, (*tree).exchange},
	{"operator", 16, (*tree).operate},
}

var treeAccidents = []treeAction{
	{"line down", 4, (*tree).cutLine},
	{"account moves", 6, (*tree).moveAccount},
	{"files", 14, func(t *tree) { t.harmFiles() }},
	{"refresh", 5, (*tree).refresh},
	{"migration", 4, (*tree).migrate},
	{"request to a node", 4, (*tree).callNode},
	{"node backup or restore", 10, (*tree).restoreTill},
	{"node copy", 2, (*tree).copyTill},
	{hubRestores, 8, (*tree).restoreTop},
	{"branch backup or restore", 8, (*tree).restoreBranch},
	{"branch rebuilt", 3, (*tree).rebuildBranch},
}

// RunTree plays one seed on a tree of hubs.
func RunTree(ctx context.Context, c Config) Result {
	t := &tree{world: &world{config: c, ctx: ctx, result: Result{Counts: map[string]int{}}}, tokens: map[int64]string{}}
	defer t.close()
	t.result.Failure = catch(t.play)
	return t.result
}

func (t *tree) play() {
	t.start()
	actions := slices.Clone(treeEveryday)
	for _, a := range treeAccidents {
		chosen := t.dice.chance(35)
		if a.name == t.config.Often {
			chosen = true
			a.weight *= 3
		}
		if chosen {
			actions = append(actions, a)
		}
	}
	for step := 1; step <= t.config.Steps; step++ {
		if t.config.Only != nil && !slices.Contains(t.config.Only, step) {
			continue
		}
		t.startStep(step)
		a := weighted(t.dice, actions, func(a treeAction) int { return a.weight })
		t.count("step: " + a.name)
		a.take(t)
	}
	t.startStep(t.config.Steps + 1)
	t.heal()
	if t.result.Counts[wrongReference] > 0 {
		fail(wrongReference)
	}
}

// start sets up the top, with a plain node and two branches. One of those has a branch of its own.
func (t *tree) start() {
	t.startStep(0)
	must(os.RemoveAll(t.path("")))
	must(os.MkdirAll(t.path(""), 0o700))
	t.top = &member{name: "top", file: "top.db", regions: []int{1, 2, 3}, isHub: true}
	t.members = []*member{t.top}
	t.txs = []*treeTx{{site: t.top}}
	if t.config.Postgres == "" {
		must(os.WriteFile(t.path(t.top.file), nil, 0o600))
	}
	t.open(t.top)
	t.top.app.exec("BEGIN;" + t.treeSQL() + "COMMIT")
	get(t.top.hub.Setup(t.ctx, office.SetupOptions{}))

	t.add(t.top, &member{name: "van", regions: []int{1, 3}})
	east := t.add(t.top, &member{name: "east", regions: []int{1, 2}, isHub: true, narrows: t.dice.chance(15)})
	t.add(east, &member{name: "desk", regions: []int{1}})
	shop := t.add(east, &member{name: "shop", regions: []int{1, 2}, isHub: true, narrows: t.dice.chance(15)})
	t.add(shop, &member{name: "till1", regions: []int{1, 2}})
	t.add(shop, &member{name: "till2", regions: []int{1}})
	west := t.add(t.top, &member{name: "west", regions: []int{2, 3}, isHub: true})
	t.add(west, &member{name: "till3"})
}

// add makes a member a node of a hub. It keeps its regions only if that hub's rules go by regions.
func (t *tree) add(hub, m *member) *member {
	m.above = hub
	m.file = m.name + ".db"
	if hub != t.top && !hub.narrows {
		m.regions = hub.regions
	}
	t.trace("%s has the regions %v; narrows %v", m.path(), m.regions, m.narrows)
	t.install(m, false)
	t.members = append(t.members, m)
	return m
}

// those returns the members of which something is true.
func (t *tree) those(is func(*member) bool) []*member {
	return slices.DeleteFunc(slices.Clone(t.members), func(m *member) bool { return !is(m) })
}

func (t *tree) nodes() []*member { return t.members[1:] }
func (t *tree) hubs() []*member  { return t.those(func(m *member) bool { return m.isHub }) }
func (t *tree) tills() []*member { return t.those(func(m *member) bool { return !m.isHub }) }

func (t *tree) close() {
	for _, m := range t.members {
		m.close()
	}
}
