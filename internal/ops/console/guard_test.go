package console

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

var pages = []string{
	"/", "/nodes/van-01", "/rejects", "/rejects/1", "/conflicts", "/cycles", "/lists", "/explain?table=shop&key=11",
	"/audit", "/account", "/operators", "/enrol", "/selection?do=pause&of=all",
}

// newLink returns the path and query of a link that signs in.
func (s *site) newLink() string {
	s.Helper()
	link, err := s.Link(s.Context())
	if err != nil {
		s.Fatal(err)
	}
	return strings.TrimPrefix(link, s.base.String())
}

func TestEveryPageNeedsALogin(t *testing.T) {
	f := weekOldFleet(t)
	s := serve(f)
	expectSignedOut := func() {
		t.Helper()
		for _, path := range pages {
			s.get(path).is(http.StatusUnauthorized)
		}
		s.post("/rejects", "id", "1", "how", "discard", "do", "confirm").is(http.StatusUnauthorized)
		s.post("/signin", "name", "Eve").is(http.StatusUnauthorized)
	}
	link := s.newLink()
	key := strings.TrimPrefix(link, "/signin?key=")
	expectSignedOut()
	s.get("/signin?key=").is(http.StatusUnauthorized)
	s.get("/signin?key=" + key[1:]).is(http.StatusUnauthorized)
	expectSignedOut()

	if r := s.get(link).has("Who is this?"); strings.Contains(r.Request.URL.String()+r.body, key) {
		t.Error("the key is in the page or its address")
	}
	s.get("/rejects/1").has("Who is this?")
	for _, name := range []string{" ", "a\x1b[2J", "\xff", strings.Repeat("x", 61)} {
		s.post("/signin", "name", name).is(http.StatusBadRequest)
	}
	s.post("/signin", "name", " Zoë  <b> ").has("Zoë <b> Sign out")
	for _, path := range pages {
		r := s.get(path).is(http.StatusOK)
		policy := r.Header.Get("Content-Security-Policy")
		if !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") {
			t.Errorf("%s has the policy %q", path, policy)
		}
	}
	base, _ := url.Parse(s.url)
	kept := s.client.Jar.Cookies(base)
	s.post("/signout")
	s.client.Jar.SetCookies(base, kept)
	expectSignedOut()

	s.get(link).is(http.StatusUnauthorized)
	s.get(s.newLink()).has("Who is this?")
	s.post("/signin", "name", "operator").has("Sign out")
	f.Pass(office.SessionLasts)
	expectSignedOut()
}

func TestOnlyTheConsolesOwnFormsChangeTheHub(t *testing.T) {
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	s, other := signedIn(f), signedIn(f)
	pause := func(token string, headers ...string) reply {
		return s.do(http.MethodPost, "/nodes/a", url.Values{"do": {"pause"}, "token": {token}}, headers...)
	}
	pause("").is(http.StatusForbidden)
	pause(other.token).is(http.StatusForbidden)
	pause(s.token, "Sec-Fetch-Site", "same-site").is(http.StatusForbidden)
	pause(s.token, "Origin", other.url).is(http.StatusForbidden)
	pause(s.token, "Host", "rebound.example").is(http.StatusMisdirectedRequest)
	s.do(http.MethodGet, "/", nil, "Host", "localhost.rebound.example:80").is(http.StatusMisdirectedRequest)
	s.get("/nodes/a?do=pause&token=" + s.token)
	s.post("/nodes/a", "do", "pause", "note", strings.Repeat("x", maxNote+1)).is(http.StatusBadRequest)
	f.HQ.Expect("SELECT state FROM satchel_nodes WHERE name = 'a'", "active")
	pause(s.token, "Sec-Fetch-Site", "same-origin").has("Paused a.")
	f.HQ.Expect("SELECT state FROM satchel_nodes WHERE name = 'a'", "paused")
}

func TestBehindAProxy(t *testing.T) {
	f := fleettest.New(t, fleettest.SQLite, fleettest.ShopSchema, fleettest.ShopRules)
	s := serveWith(f, f.Config(), Options{URL: "https://satchel.example/"})
	response := httptest.NewRecorder()
	s.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "https://satchel.example"+s.newLink(), nil))
	cookies := response.Result().Cookies()
	if len(cookies) != 1 || !cookies[0].Secure || !cookies[0].HttpOnly || cookies[0].SameSite != http.SameSiteLaxMode {
		t.Errorf("the cookies are %v", cookies)
	}
	for _, bad := range []string{
		"", "satchel.example", "https://satchel.example/console", "ftp://satchel.example", "https://me@satchel.example",
	} {
		if _, err := New(nil, Options{URL: bad}); err == nil {
			t.Errorf("%q is taken for the console's URL", bad)
		}
	}
}
