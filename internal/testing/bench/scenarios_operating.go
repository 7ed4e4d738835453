package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// join makes a node from a ticket, while the server runs the cycles that fill it.
func (t *trial) join(name string, flags ...string) {
	f := t.fleet
	f.cycleOnChange()
	ticket := f.awaitOutput(f.start("node", "add", name, "--ticket"), `(satchel1\S+)\s`)
	t.serve()
	t.step(nil, append([]string{"join", ticket, name + ".db"}, flags...), nil)
}

func join(f *fleet, t *trial, rows int) {
	f.accounts(max(1, rows/4))
	t.join("ana")
	f.expectAll("ana", "account", "note")
}

// adopt joins with a database that has all the hub's rows, and one note in a hundred more.
func adopt(f *fleet, t *trial, rows int) {
	accounts := max(1, rows/4)
	more := max(1, rows/100)
	f.accounts(accounts)
	f.node("ana").write(accountsScripts(accounts)...)
	f.node("ana").write(fill("note", more, fmt.Sprint(newKey(0), " + i, 1, 'Brought'")))
	t.join("ana", "--adopt")
	f.expect("notes brought", f.hub.number("SELECT count(*) FROM note WHERE body = 'Brought'"), more)
	f.expectAll("ana", "account", "note")
}

func backup(f *fleet, t *trial, rows int) {
	f.accounts(max(1, rows/4))
	t.atHub(nil, []string{"hub", "backup", "backup"}, func(h *office.Hub) error {
		return h.Backup(t.ctx, f.path("backup"))
	})
	f.hub.write("DELETE FROM note")
	f.command(nil, "hub", "restore", "backup", "--yes")
	f.expect("notes in the backup", f.hub.number("SELECT count(*) FROM note"), 3*max(1, rows/4))
}

// restore takes the hub back to before a node's work, which the node then sends again.
func restore(f *fleet, t *trial, rows int) {
	accounts := max(1, rows/4)
	lost := max(1, rows/100)
	f.accounts(accounts, "ana")
	f.command(nil, "hub", "backup", "backup")
	f.node("ana").transact(lost, noteOnAccount)
	f.sync("ana")
	f.command(nil, "hub", "cycle")
	f.sync("ana")
	t.step(nil, []string{"hub", "restore", "backup", "--yes"}, func() error {
		_, err := office.Restore(t.ctx, f.path("satchel.yaml"), f.path("backup"), office.RestoreOptions{})
		return err
	})
	for range 4 {
		t.sync("ana")
		f.expect("rejects", t.cycle().Rejects, 0)
	}
	t.sync("ana")
	f.expect("notes", f.hub.number("SELECT count(*) FROM note"), 3*accounts+lost)
	f.expectAll("ana", "account", "note")
}

// consolePages opens the console's main pages, at a hub with a reject for each node.
func consolePages(f *fleet, t *trial, nodes int) {
	names := []string{"ana"}
	for i := 1; i < nodes; i++ {
		names = append(names, fmt.Sprint("node", i))
	}
	f.accounts(nodes, names...)
	f.node("ana").transact(nodes, func(i int) []statement { return []statement{rate(i, 1)} })
	f.hub.write("UPDATE account SET rating = 2")
	f.command(nil, "hub", "cycle")
	f.sync("ana")
	var done office.Cycle
	f.command(&done, "hub", "cycle")
	f.expect("rejects", done.Rejects, nodes)

	server, _ := f.serve(anyPort)
	operator := f.signIn(f.awaitOutput(server, `Console: (\S+)\s`))
	for _, path := range []string{"/", "/nodes/ana", "/rejects", "/rejects/1", "/conflicts", "/cycles", "/lists"} {
		t.record([]string{"GET", path}, costWithin(server.pid, func() { operator.open(path, nil) }))
	}
}

// browser is an operator's session at the console.
type browser struct {
	fleet  *fleet
	client http.Client
	base   string
}

// signIn opens the link that `hub serve` has printed, and gives a guest's name.
func (f *fleet) signIn(link string) *browser {
	jar, err := cookiejar.New(nil)
	f.fail(err)
	base, key, _ := strings.Cut(link, "/signin")
	b := &browser{fleet: f, client: http.Client{Jar: jar}, base: base}
	form := b.open("/signin"+key, nil)
	if token := regexp.MustCompile(`name="token" value="(.*?)"`).FindStringSubmatch(form); token != nil {
		b.open("/signin", url.Values{"token": {token[1]}, "name": {"bench"}})
	}
	return b
}

// open gets a page, or posts a form to it. Any status but 200 fails the run.
func (b *browser) open(path string, form url.Values) string {
	if b.fleet.err != nil {
		return ""
	}
	page, err := b.fetch(path, form)
	b.fleet.fail(err)
	return page
}

func (b *browser) fetch(path string, form url.Values) (string, error) {
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(b.fleet.bench.ctx, method, b.base+path, strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := b.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the console answers %s with %s", request.URL.Path, response.Status)
	}
	page, err := io.ReadAll(response.Body)
	return string(page), err
}
