package console

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/ops/monitor"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// site is a console on a loopback port, and a client that keeps its cookies.
type site struct {
	testing.TB
	*Console
	url    string
	client *http.Client
	token  string
}

// serve starts a console with a Hub of its own, as another process would.
func serve(f *fleettest.Fleet) *site { return serveWith(f, f.Config(), Options{}) }

func serveWith(f *fleettest.Fleet, config string, options Options) *site {
	h, err := office.Open(f.T.Context(), config, f.Options)
	f.Must(err)
	f.T.Cleanup(func() { f.Must(h.Close()) })
	server := httptest.NewUnstartedServer(nil)
	s := &site{TB: f.T, url: "http://" + server.Listener.Addr().String()}
	options.URL = cmp.Or(options.URL, s.url)
	options.Overdue = monitor.DefaultOverdue
	options.Patience = cmp.Or(options.Patience, time.Minute)
	s.Console, err = New(h, options)
	f.Must(err)
	server.Config.Handler = s.Console
	server.Start()
	f.T.Cleanup(server.Close)
	return s.newClient()
}

// newClient returns another client of the same console, with no cookies.
func (s *site) newClient() *site {
	jar, _ := cookiejar.New(nil)
	return &site{TB: s.TB, Console: s.Console, url: s.url, client: &http.Client{Jar: jar}}
}

// sessionFor returns the cookie of a new session, and makes its account if there is none. It hashes no password.
func (s *site) sessionFor(name string, role office.Role) *http.Cookie {
	s.Helper()
	begun, err := s.hub.Accounts.SignInByProvider(s.Context(), name, "test")
	if errors.Is(err, office.ErrRefused) {
		if err := s.hub.Accounts.Add(s.Context(), name, role, ""); err != nil {
			s.Fatal(err)
		}
		begun, err = s.hub.Accounts.SignInByProvider(s.Context(), name, "test")
	}
	if err != nil {
		s.Fatal(err)
	}
	return &http.Cookie{Name: s.cookieName(sessionCookie), Value: begun.Secret}
}

// as signs the client in.
func (s *site) as(name string, role office.Role) *site {
	address, _ := url.Parse(s.url)
	s.client.Jar.SetCookies(address, []*http.Cookie{s.sessionFor(name, role)})
	s.get("/account").has("Sign out")
	return s
}

// signedIn returns a console at which an admin called "operator" is signed in.
func signedIn(f *fleettest.Fleet) *site { return signedInAs(f, "operator", office.RoleAdmin) }

func signedInAs(f *fleettest.Fleet, name string, role office.Role) *site {
	return serve(f).as(name, role)
}

type reply struct {
	testing.TB
	*http.Response
	body string
}

// do sends a request with some headers, and keeps the token of the page that comes back.
func (s *site) do(method, path string, form url.Values, headers ...string) reply {
	s.Helper()
	sent, err := http.NewRequest(method, s.url+path, strings.NewReader(form.Encode()))
	if err != nil {
		s.Fatal(err)
	}
	sent.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		sent.Header.Set(headers[i], headers[i+1])
	}
	if host := sent.Header.Get("Host"); host != "" {
		sent.Host = host
	}
	response, err := s.client.Do(sent)
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	r := reply{s.TB, response, string(body)}
	if tokens := r.all(`name="token" value="(.*?)"`); len(tokens) > 0 {
		s.token = tokens[0]
	}
	return r
}

func (s *site) get(path string) reply {
	s.Helper()
	return s.do(http.MethodGet, path, nil)
}

func (s *site) post(path string, pairs ...string) reply {
	s.Helper()
	form := url.Values{"token": {s.token}}
	for i := 0; i < len(pairs); i += 2 {
		form.Add(pairs[i], pairs[i+1])
	}
	return s.do(http.MethodPost, path, form)
}

func (r reply) is(status int) reply {
	r.Helper()
	if r.StatusCode != status {
		r.Fatalf("%s gave %d, want %d: %s", r.Request.URL, r.StatusCode, status, r.words())
	}
	return r
}

var tag = regexp.MustCompile(`<[^>]*>`)

// words is the page's text, without its markup.
func (r reply) words() string {
	cellsApart := strings.ReplaceAll(r.body, "</t", " </t")
	text := html.UnescapeString(tag.ReplaceAllString(cellsApart, ""))
	return strings.Join(strings.Fields(text), " ")
}

func (r reply) has(texts ...string) reply {
	r.Helper()
	for _, text := range texts {
		if !strings.Contains(r.words(), text) {
			r.Fatalf("%s lacks %q: %.3000s", r.Request.URL, text, r.words())
		}
	}
	return r
}

// all returns the first group of each match in the markup.
func (r reply) all(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(r.body, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

// labelled starts a transaction at a node with a label.
func labelled(label string) string {
	return "INSERT INTO satchel_begin (label) VALUES ('" + label + "')"
}

// weekOldFleet returns a fleet after a week's work. Two nodes have been silent for days.
// Reject 1 is a conflict with 2 held behind it, 3 a collision, and 4 to 6 break a check.
func weekOldFleet(t testing.TB) *fleettest.Fleet { return weekOldFleetOn(t, fleettest.SQLite) }

func weekOldFleetOn(t testing.TB, engine fleettest.Engine) *fleettest.Fleet {
	f := fleettest.New(t, engine, fleettest.ShopSchema+`;
		INSERT INTO route VALUES ('van-01', 1), ('van-02', 2), ('van-03', 3), ('van-04', 1), ('van-05', 2),
			('van-06', 3), ('van-07', 1)`,
		fleettest.ShopRules)
	f.Pass(-7 * 24 * time.Hour)
	for i := range 7 {
		f.Add(fmt.Sprintf("van-%02d", i+1), "depot="+[]string{"north", "south", "east"}[i%3])
	}
	for round := range 14 {
		vans := f.Names[:7-min(round/3, 2)]
		for i, name := range vans[:1+round*3%4] {
			f.Node(name).Write(fmt.Sprintf("UPDATE shop SET owed = owed + %d, seen = 'day %02d' WHERE region_id = %d",
				1+round%5, round, 1+i%3))
		}
		f.Sync(vans...)
		f.Cycle()
		f.Sync(vans...)
		f.Pass(12 * time.Hour)
	}
	f.HQ.Write("UPDATE shop SET phone = '555 0100' WHERE id = 11", "INSERT INTO visit VALUES (900, 22, 'stock take')",
		"UPDATE shop SET credit = 100")
	f.Node("van-01").Write(labelled("Morning round"),
		"UPDATE shop SET phone = '555 0199', town = 'Millbrook', owed = owed + 5 WHERE id = 11",
		"INSERT INTO visit VALUES (700, 11, 'New phone number.\nRing before noon.')")
	f.Node("van-01").Write(labelled("Order"), "INSERT INTO line VALUES (701, 700, 1, 12)")
	f.Node("van-02").Write(labelled("Visit"), "INSERT INTO visit VALUES (900, 21, 'closed')")
	for i, name := range f.Names[2:5] {
		f.Node(name).Write(labelled("Sale on account"),
			fmt.Sprintf("UPDATE shop SET owed = owed + 400 WHERE id = %d", []int{31, 12, 22}[i]))
	}
	f.Sync(f.Names[:5]...)
	f.Cycle()
	f.Expect("van-01 open conflict", "van-01 held conflict", "van-02 open collision", "van-03 open constraint",
		"van-04 open constraint", "van-05 open constraint")
	return f
}
