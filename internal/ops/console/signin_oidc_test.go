package console

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

type claims = map[string]any

// identityProvider serves the authorisation code flow with PKCE on loopback, and vouches for ana.
type identityProvider struct {
	*httptest.Server

	mutex sync.Mutex
	key   ed25519.PrivateKey
	// overrides replace claims of the tokens. asked has the request for each code that is unused.
	overrides claims
	asked     map[string]url.Values
}

func startProvider(f *fleettest.Fleet) (*identityProvider, Options) {
	public, private, err := ed25519.GenerateKey(nil)
	f.Must(err)
	p := &identityProvider{key: private, asked: map[string]url.Values{}}
	discovery := &oidctest.Server{
		PublicKeys: []oidctest.PublicKey{{PublicKey: public, KeyID: "1", Algorithm: oidc.EdDSA}},
		Algorithms: []string{oidc.EdDSA},
	}
	mux := http.NewServeMux()
	mux.Handle("/", discovery)
	mux.HandleFunc("GET /auth", p.authorise)
	mux.HandleFunc("POST /token", p.issue)
	p.Server = httptest.NewServer(mux)
	f.T.Cleanup(p.Close)
	discovery.SetIssuer(p.URL)
	return p, Options{Provider: Provider{Issuer: p.URL, ClientID: "satchel", ClientSecret: "secret"}}
}

func (p *identityProvider) authorise(w http.ResponseWriter, r *http.Request) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	code, query := rand.Text(), r.URL.Query()
	p.asked[code] = query
	back := query.Get("redirect_uri") + "?" + url.Values{"code": {code}, "state": {query.Get("state")}}.Encode()
	fmt.Fprintf(w, `<!doctype html><a href="%s">Continue as ana</a>`, html.EscapeString(back))
}

func (p *identityProvider) issue(w http.ResponseWriter, r *http.Request) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	asked := p.asked[r.FormValue("code")]
	delete(p.asked, r.FormValue("code"))
	client, secret, _ := r.BasicAuth()
	proven := oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == asked.Get("code_challenge")
	if !proven || client != "satchel" || secret != "secret" {
		http.Error(w, "invalid_grant", http.StatusBadRequest)
		return
	}
	token := claims{
		"iss":            p.URL,
		"aud":            client,
		"sub":            "user 1",
		"exp":            time.Now().Add(time.Hour).Unix(),
		"nonce":          asked.Get("nonce"),
		"email":          "Ana@example.com",
		"email_verified": true,
	}
	maps.Copy(token, p.overrides)
	body, _ := json.Marshal(token)
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(claims{
		"access_token": "unused", "token_type": "Bearer",
		"id_token": oidctest.SignIDToken(p.key, "1", oidc.EdDSA, string(body)),
	})
}

// beginSignIn begins a sign-in, and returns the path at the console that the provider leads back to.
func (p *identityProvider) beginSignIn(s *site, overrides claims) string {
	p.mutex.Lock()
	p.overrides = overrides
	p.mutex.Unlock()
	return strings.TrimPrefix(s.get("/signin/oidc").all(`href="(.*?)"`)[0], s.url)
}

func TestSigningInAtAProvider(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		b, f := newTab(t), fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.Must(f.Hub.Accounts.Add(t.Context(), "ana@example.com", office.RoleOperator, ""))
		p, options := startProvider(f)
		b.open(serveWith(f, f.Config(), options), "/nodes/b", "Sign in with 127.0.0.1")
		b.checkLayout("signin-provider")
		b.load(press("main a.primary"), "Continue as ana")
		b.load(press("a"), "Where it stands")
		b.load(press("[value=pause]"), "Paused b")
		expectAudit(f, "ana@example.com: sign in by "+p.URL, "ana@example.com: node pause b")
	})
}

func TestOnlyASoundTokenForAnAccountSignsIn(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, fleettest.ShopSchema, fleettest.ShopRules)
	f.Must(f.Hub.Accounts.Add(t.Context(), "ana@example.com", office.RoleViewer, ""))
	p, options := startProvider(f)
	s := serveWith(f, f.Config(), options)
	first := s.newClient()
	back := p.beginSignIn(first, nil)
	s.get(back).is(http.StatusBadRequest).has("not begun in this browser")
	first.get(back).has("Sign out")
	for want, overrides := range map[string]claims{
		"has not verified the address": {"email_verified": false},
		`has no claim "email"`:         {"email": nil},
		"has no account":               {"email": "ben@example.com"},
		"belongs to another user":      {"sub": "user 2"},
		"for another sign-in":          {"nonce": "another"},
		"expected audience":            {"aud": "another client"},
		"different provider":           {"iss": p.URL + "/another"},
		"expired":                      {"exp": 1},
	} {
		s.get(p.beginSignIn(s, overrides)).is(http.StatusUnauthorized).has(want)
	}
	s.get(p.beginSignIn(s, nil) + "&error=access_denied").is(http.StatusUnauthorized).has("access_denied")
	s.post("/signin", "name", "ana@example.com", "password", "").is(http.StatusUnauthorized)
	first.get("/audit").has("failed ben@example.com has no account",
		"failed the account Ana@example.com belongs to another")

	options.Provider.Claim = "upn"
	byClaim := serveWith(f, f.Config(), options)
	byClaim.get(p.beginSignIn(byClaim, claims{"email": nil, "upn": "ana@example.com"})).has("Sign out")

	p.mutex.Lock()
	p.key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	p.mutex.Unlock()
	s.get(p.beginSignIn(s, nil)).is(http.StatusUnauthorized).has("signature")
	p.Close()
	s.get("/signin/oidc").is(http.StatusBadGateway).has("cannot be used", "Password")
	s.get("/").is(http.StatusUnauthorized)
}
