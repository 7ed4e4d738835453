// Package console is the operator's web console. Its pages are rendered here,
// run no script and fetch nothing from outside, and it changes the hub only
// through the methods that the commands call.
//
// Read routes.go first: it lists every page and form with its handler. request.go has what
// happens around each handler. A handler fills a struct such as fleetPage, and render.go runs
// the template of that name in pages/ on it. templates_test.go checks the fields that templates name.
package console

import (
	"cmp"
	"embed"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
)

//go:embed pages static
var files embed.FS

// Options adjust a Console.
type Options struct {
	// URL is where browsers reach the console: a scheme and a host, with no path.
	URL string
	// Overdue is how long a node may be silent, as for monitor.Check.
	Overdue time.Duration
	// Patience is how long a page waits for a database that answers nothing. The default is 5 seconds.
	Patience time.Duration
	// Provider, if it has an Issuer, lets operators sign in by OpenID Connect.
	Provider Provider
}

// Console is the http.Handler that serves the console of one hub.
type Console struct {
	hub     *office.Hub
	overdue time.Duration
	// databaseTimeout is Options.Patience.
	databaseTimeout time.Duration
	// base is Options.URL.
	base            *url.URL
	firstLink       firstLink
	passwordLimiter passwordLimiter
	// provider is nil unless operators can sign in by OpenID Connect.
	provider *providerClient
	handler  http.Handler
}

// New returns the console of a hub.
func New(h *office.Hub, options Options) (*Console, error) {
	base, err := url.Parse(strings.TrimSuffix(options.URL, "/"))
	if err != nil || !isOrigin(base) {
		return nil, fmt.Errorf("%q cannot be the console's URL; give a scheme and a host with no path, "+
			"such as https://satchel.example.com", options.URL)
	}
	provider, err := newProviderClient(options.Provider, base)
	if err != nil {
		return nil, err
	}
	c := &Console{
		hub:             h,
		overdue:         options.Overdue,
		databaseTimeout: cmp.Or(options.Patience, 5*time.Second),
		base:            base,
		provider:        provider,
	}
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	for _, route := range routes {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, route) })
	}
	c.handler = OnlyAt(base.Hostname(), http.NewCrossOriginProtection().Handler(mux))
	return c, nil
}

// isOrigin reports whether a URL has the scheme http or https, a host, and nothing else.
func isOrigin(u *url.URL) bool {
	if u.Scheme != "http" && u.Scheme != "https" {
		return false
	}
	return u.Host != "" && *u == url.URL{Scheme: u.Scheme, Host: u.Host}
}

// securityHeaders are on every response.
var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"X-Frame-Options":              "DENY",
	"X-Content-Type-Options":       "nosniff",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	// With no-referrer, browsers would hide the Origin of the console's own forms.
	"Referrer-Policy": "same-origin",
	"Cache-Control":   "no-store",
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range securityHeaders {
		w.Header().Set(name, value)
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	c.handler.ServeHTTP(w, r)
}

// OnlyAt refuses requests for any host but the named one, localhost or an IP
// address. Another site can point its own name at this machine, and would then
// count as the same origin.
func OnlyAt(name string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if net.ParseIP(host) == nil && !strings.EqualFold(host, "localhost") && !strings.EqualFold(host, name) {
			http.Error(w, "Satchel does not answer under this name. Use the address that `satchel hub serve` printed; "+
				"behind a proxy, give it --console-url.", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}
