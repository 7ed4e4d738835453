package sim

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/line/comms"
)

func (t *tree) mailboxOf(hub *member) string { return t.path(hub.name + "-mailbox") }
func (t *tree) configOf(hub *member) string  { return t.path(hub.name + "-hub/satchel.yaml") }

func (m *member) params() office.Params {
	params := office.Params{}
	for _, region := range m.regions {
		params["region"] = append(params["region"], fmt.Sprint(region))
	}
	return params
}

// install has the hub above make a member's database, and sets that up.
func (t *tree) install(m *member, rebuild bool) {
	node := office.NewNode{Name: m.name, Params: m.params(), Rebuild: rebuild}
	get(m.above.hub.Nodes.AddEach(t.ctx, t.path(""), []office.NewNode{node}))
	t.open(m)
	if m.isHub {
		get(m.hub.Setup(t.ctx, office.SetupOptions{}))
	}
}

// open opens a member's database for its application, and for each of its roles.
func (t *tree) open(m *member) {
	warn := func(err error) { t.warn(fmt.Errorf("%s: %w", m.file, err)) }
	if m == t.top && t.config.Postgres != "" {
		m.app = connect("pgx", t.config.Postgres+"&default_query_exec_mode=describe_exec")
	} else {
		m.app = connect("sqlite3", t.path(m.file)+"?_foreign_keys=on")
	}
	if m != t.top {
		m.node = get(client.Open(t.path(m.file), client.Options{Warn: warn, Now: t.now}))
	}
	if !m.isHub {
		return
	}
	must(os.MkdirAll(filepath.Dir(t.configOf(m)), 0o700))
	must(os.WriteFile(t.configOf(m), []byte(t.rulesOf(m)), 0o600))
	options := t.hubOptions()
	options.Warn = warn
	m.hub = get(office.Open(t.ctx, t.configOf(m), options))
}

func (m *member) close() {
	if m.server != nil {
		m.server.Close()
	}
	m.app.close()
	if m.node != nil {
		m.node.Close()
	}
	if m.hub != nil {
		m.hub.Close()
	}
	m.server, m.app, m.node, m.hub = nil, nil, nil, nil
}

// url returns the address at which a hub is served.
func (m *member) url() string {
	if m.server == nil {
		m.server = httptest.NewServer(m.hub.Handler())
	}
	return m.server.URL
}

// at runs a command at a member under a fault, which may be nil. After one of its commits it may run meanwhile,
// which may be nil too.
func (t *tree) at(m *member, f *plannedFault, meanwhile func(), run func(context.Context) error) {
	var commits int
	due := 1 + t.dice.IntN(3)
	committed := func() {
		t.checkTables(m)
		commits++
		if commits == due && meanwhile != nil {
			t.count("a branch's halves run at once")
			t.trace("  meanwhile:")
			meanwhile()
		}
	}
	struck := t.command(f, committed, run)
	if struck && f.crash {
		m.close()
		t.open(m)
	}
	t.checkMember(m)
}

func (t *tree) sync(m *member, options client.SyncOptions, f *plannedFault, meanwhile func()) {
	if t.step < m.downUntil {
		return
	}
	t.trace("sync %s %s %s", m.file, options.Via, options.Only)
	if options.Via == "http" {
		options.Via = m.above.url()
	} else {
		options.Via = t.mailboxOf(m.above)
	}
	t.at(m, f, meanwhile, func(ctx context.Context) error {
		done, err := m.node.Sync(ctx, options)
		t.trace("    %d files sent, %d received, %d cycles applied", done.FilesSent, done.FilesReceived, done.Cycles)
		if comms.RestrictionIn(err) != "" && m.above.forked {
			t.trace("    %v", err)
			return nil
		}
		return err
	})
	t.checkFinal(m)
}

func (t *tree) cycle(m *member, options office.CycleOptions, f *plannedFault, meanwhile func()) {
	t.trace("cycle %s %s", m.name, options.Only)
	t.at(m, f, meanwhile, func(ctx context.Context) error {
		done, err := m.hub.Cycle(ctx, options)
		t.trace("    cycle %d: %d transactions up, %d files down", done.Number, done.Transactions, done.FilesDown)
		return err
	})
}

func (t *tree) plainSync(m *member)  { t.sync(m, client.SyncOptions{}, nil, nil) }
func (t *tree) plainCycle(m *member) { t.cycle(m, office.CycleOptions{}, nil, nil) }

func (t *tree) someSync() {
	m := pick(t.dice, t.nodes()...)
	options := client.SyncOptions{
		Via:  pick(t.dice, "", "", "", "http"),
		Only: pick(t.dice, "", "", "", "", "", client.PreComms, client.Comms, client.PostComms),
	}
	var meanwhile func()
	if t.dice.chance(30) && m.isHub {
		meanwhile = func() { t.plainCycle(m) }
	}
	t.sync(m, options, t.someFault(), meanwhile)
}

func (t *tree) someCycle() {
	m := pick(t.dice, t.hubs()...)
	options := office.CycleOptions{Only: pick(t.dice, "", "", "", office.Apply, office.Distribute)}
	var meanwhile func()
	if t.dice.chance(40) && m != t.top {
		meanwhile = func() { t.syncDuringCycle(m) }
	}
	t.cycle(m, options, t.someFault(), meanwhile)
}

// syncDuringCycle syncs a branch whose cycle stands still. A sync that brings a schema waits for that cycle to end, and
// so is cancelled.
func (t *tree) syncDuringCycle(m *member) {
	if t.step < m.downUntil {
		return
	}
	t.trace("sync %s", m.file)
	t.at(m, nil, nil, func(ctx context.Context) error {
		const patience = 2 * time.Second
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_, err := m.node.Sync(ctx, client.SyncOptions{Via: t.mailboxOf(m.above)})
		if ctx.Err() != nil || comms.RestrictionIn(err) != "" && m.above.forked {
			t.trace("    %v", err)
			return nil
		}
		return err
	})
	t.checkFinal(m)
}

// exchange carries a node's work some levels up, and the answers some of the way down again.
func (t *tree) exchange() {
	var way []*member
	for m := pick(t.dice, t.nodes()...); m != t.top && (way == nil || t.dice.chance(70)); m = m.above {
		t.plainSync(m)
		t.plainCycle(m.above)
		way = append(way, m)
	}
	for i := len(way) - 1; i >= 0 && t.dice.chance(80); i-- {
		t.plainSync(way[i])
		if i > 0 && t.dice.chance(80) {
			t.plainCycle(way[i])
		}
	}
}
