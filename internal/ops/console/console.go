// Package console is the operator's web console. Its pages are rendered here,
// run no script and fetch nothing from outside, and it changes the hub only
// through the methods that the commands call.
package console

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/headoffice/office"
)

//go:embed pages static
var files embed.FS

// Options adjust a Console.
type Options struct {
	// URL is where browsers reach it: a scheme and a host, with no path.
	URL string
	// Overdue is as monitor.Check takes it.
	Overdue time.Duration
	// Patience is how long a page waits for a database that answers nothing. The default is 5 seconds.
	Patience time.Duration
	// Provider, if it has an Issuer, lets operators sign in by OpenID Connect.
	Provider Provider
}

// Console is an http.Handler.
type Console struct {
	hub      *office.Hub
	overdue  time.Duration
	patience time.Duration
	base     *url.URL
	link     link
	attempts attempts
	// provider is nil unless there is one.
	provider *provider
	handler  http.Handler
}

// New returns the console of a hub.
func New(h *office.Hub, options Options) (*Console, error) {
	base, err := url.Parse(strings.TrimSuffix(options.URL, "/"))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" ||
		*base != (url.URL{Scheme: base.Scheme, Host: base.Host}) {
		return nil, fmt.Errorf("%q cannot be the console's URL; give a scheme and a host with no path, "+
			"such as https://satchel.example.com", options.URL)
	}
	c := &Console{hub: h, overdue: options.Overdue, patience: cmp.Or(options.Patience, 5*time.Second), base: base}
	c.provider, err = newProvider(options.Provider, base)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	for _, e := range endpoints {
		mux.HandleFunc(e.pattern, func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, e) })
	}
	c.handler = OnlyAt(base.Hostname(), http.NewCrossOriginProtection().Handler(mux))
	return c, nil
}

// endpoint is a page or a form, and the least role that may use it.
type endpoint struct {
	pattern string
	role    office.Role
	page    func(*visit) error
}

// anyone is the role of an endpoint that needs no session.
const anyone office.Role = ""

// endpoints has those that the files of this package have added from init.
var endpoints []endpoint

// route adds an endpoint: for operators if it is a POST, and otherwise for viewers.
func route(pattern string, page func(*visit) error) {
	role := office.RoleViewer
	if strings.HasPrefix(pattern, http.MethodPost) {
		role = office.RoleOperator
	}
	routeFor(role, pattern, page)
}

func routeFor(role office.Role, pattern string, page func(*visit) error) {
	endpoints = append(endpoints, endpoint{pattern, role, page})
}

func init() {
	route("/", func(*visit) error { return problem{http.StatusNotFound, "There is no such page."} })
}

const (
	// maxForm bounds a request's body. It has room for the ids of a million rejects.
	maxForm = 10 << 20
	// maxNote bounds what goes into the history of each of them.
	maxNote = 500
)

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; " +
			"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
		"X-Frame-Options":              "DENY",
		"X-Content-Type-Options":       "nosniff",
		"Cross-Origin-Opener-Policy":   "same-origin",
		"Cross-Origin-Resource-Policy": "same-origin",
		// With no-referrer, browsers would hide the Origin of the console's own forms.
		"Referrer-Policy": "same-origin",
		"Cache-Control":   "no-store",
	} {
		w.Header().Set(name, value)
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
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

// visit is one request.
type visit struct {
	*Console
	w http.ResponseWriter
	r *http.Request
	// session is the zero value without one.
	session session
	// acting is set once it has begun to change the hub.
	acting bool
}

// problem is an error that a page can explain, with its status.
type problem struct {
	status int
	text   string
}

func (p problem) Error() string { return p.text }

func badForm(format string, args ...any) error {
	return problem{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

// slowPage is how long a page that only reads may take, whatever it waits for.
const slowPage = 30 * time.Second

var errSlow = problem{http.StatusServiceUnavailable,
	"The hub's database or its mailbox has kept this page waiting for 30 seconds. Load it again in a while."}

// serve answers a request, and gives up once the database has gone silent.
func (c *Console) serve(w http.ResponseWriter, r *http.Request, e endpoint) {
	ctx, stop := c.hub.WhileReachable(r.Context(), c.patience)
	defer stop()
	if r.Method != http.MethodPost {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, slowPage, errSlow)
		defer cancel()
	}
	v := &visit{Console: c, w: w, r: r.WithContext(ctx)}
	err := v.admit(e.role)
	if err == nil {
		err = e.page(v)
	} else if errors.Is(err, errOtherSession) && e.pattern == settlingOne {
		err = v.returnTyped()
	}
	if err != nil {
		v.fail(err)
	}
}

var errOtherSession = problem{http.StatusForbidden,
	"That form is not from this session, so nothing was done. Go back, and load the page again."}

// admit finds the request's session, and checks that it has a role. What a session posts must carry its token.
func (v *visit) admit(role office.Role) error {
	if err := v.findSession(); err != nil {
		return err
	}
	if role != anyone && v.session.name == "" {
		return errSignedOut
	}
	if role != anyone {
		if err := v.need(role); err != nil {
			return err
		}
	}
	if v.r.Method != http.MethodPost {
		return nil
	}
	if err := v.readForm(); err != nil {
		return err
	}
	if v.session.id != "" && !sameSecret(v.posted("token"), v.session.token) {
		return errOtherSession
	}
	return nil
}

// need fails unless the session has a role.
func (v *visit) need(role office.Role) error {
	if v.session.role.Includes(role) {
		return nil
	}
	return problem{http.StatusForbidden,
		fmt.Sprintf("That takes the role %s, and yours is %s, so nothing was done.", role, v.session.role)}
}

func (v *visit) readForm() error {
	err := v.r.ParseForm()
	if err == nil {
		err = v.r.ParseMultipartForm(maxForm)
	}
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return problem{http.StatusRequestEntityTooLarge,
			"The form is over 10 MiB, so nothing was done. `satchel rejects edit` takes larger values."}
	case err != nil && !errors.Is(err, http.ErrNotMultipart):
		return badForm("The form cannot be read (%v), so nothing was done.", err)
	case utf8.RuneCountInString(v.posted("note")) > maxNote:
		return badForm("A note can have %d characters, so nothing was done.", maxNote)
	}
	return nil
}

func (v *visit) query(name string) string  { return strings.TrimSpace(v.r.URL.Query().Get(name)) }
func (v *visit) posted(name string) string { return v.r.PostForm.Get(name) }

// redirect sends the browser to a page, which shows the notice once.
func (v *visit) redirect(path, notice string) error {
	if notice != "" {
		v.leaveNotice(notice)
	}
	http.Redirect(v.w, v.r, path, http.StatusSeeOther)
	return nil
}
