// Package console is the operator's web console. Its pages are rendered here,
// run no script and fetch nothing from outside, and it changes the hub only
// through the methods that the commands call.
package console

import (
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/satchel/satchel/hub"
)

//go:embed pages static
var files embed.FS

// Options adjust a Console.
type Options struct {
	// URL is where browsers reach it: a scheme and a host, with no path.
	URL string
	// Overdue is as monitor.Check takes it.
	Overdue time.Duration
}

// Console is an http.Handler.
type Console struct {
	hub     *hub.Hub
	overdue time.Duration
	base    *url.URL
	// key is the secret of the sign-in link. It lasts as long as the process.
	key      string
	sessions sessions
	handler  http.Handler
}

// New returns the console of a hub.
func New(h *hub.Hub, options Options) (*Console, error) {
	base, err := url.Parse(strings.TrimSuffix(options.URL, "/"))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || *base != (url.URL{Scheme: base.Scheme, Host: base.Host}) {
		return nil, fmt.Errorf("%q cannot be the console's URL; give a scheme and a host with no path, such as https://satchel.example.com", options.URL)
	}
	c := &Console{hub: h, overdue: options.Overdue, base: base, key: rand.Text()}
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.Handle("GET /signin", c.public((*visit).signInPage))
	mux.Handle("POST /signin", c.public((*visit).signIn))
	for pattern, page := range map[string]func(*visit) error{
		"POST /signout":      (*visit).signOut,
		"GET /{$}":           (*visit).fleet,
		"GET /nodes/{name}":  (*visit).node,
		"POST /nodes/{name}": (*visit).orderNode,
		"GET /rejects":       (*visit).rejects,
		"POST /rejects":      (*visit).settleSelection,
		"GET /rejects/{id}":  (*visit).reject,
		"POST /rejects/{id}": (*visit).settleOne,
		"GET /conflicts":     (*visit).conflicts,
		"GET /cycles":        (*visit).cycles,
		"GET /lists":         (*visit).lists,
		"GET /explain":       (*visit).explain,
		"/":                  func(*visit) error { return problem{http.StatusNotFound, "There is no such page."} },
	} {
		mux.Handle(pattern, c.private(page))
	}
	c.handler = OnlyAt(base.Hostname(), http.NewCrossOriginProtection().Handler(mux))
	return c, nil
}

// Link returns the address that signs in whoever opens it. Keep it out of logs.
func (c *Console) Link() string { return c.base.String() + "/signin?key=" + c.key }

const (
	// maxForm bounds a request's body. It has room for the ids of a million rejects.
	maxForm = 10 << 20
	// maxNote bounds what goes into the history of each of them.
	maxNote = 500
)

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy":      "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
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

// public serves a page with or without a session. Whatever is posted must carry a session's token.
func (c *Console) public(page func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Console: c, w: w, r: r}
		if cookie, err := r.Cookie(c.cookieName()); err == nil {
			v.session = c.sessions.find(cookie.Value)
		}
		err := v.checkPost()
		if err == nil {
			err = page(v)
		}
		if err != nil {
			v.fail(err)
		}
	})
}

// private serves a page to an operator who has signed in.
func (c *Console) private(page func(*visit) error) http.Handler {
	return c.public(func(v *visit) error {
		if v.session.id == "" {
			return errSignedOut
		} else if v.session.name == "" {
			return v.redirect("/signin", "")
		}
		return page(v)
	})
}

func (v *visit) checkPost() error {
	if v.r.Method != http.MethodPost {
		return nil
	} else if v.session.id == "" {
		return errSignedOut
	}
	if err := v.r.ParseForm(); errors.As(err, new(*http.MaxBytesError)) {
		return problem{http.StatusRequestEntityTooLarge, "The form is over 10 MiB, so nothing was done. `satchel rejects edit` takes larger values."}
	} else if err != nil {
		return badForm("The form cannot be read (%v), so nothing was done.", err)
	}
	if !sameSecret(v.posted("token"), v.session.token) {
		return problem{http.StatusForbidden, "That form is not from this session, so nothing was done. Go back, and load the page again."}
	} else if utf8.RuneCountInString(v.posted("note")) > maxNote {
		return badForm("A note can have %d characters, so nothing was done.", maxNote)
	}
	return nil
}

func (v *visit) query(name string) string  { return strings.TrimSpace(v.r.URL.Query().Get(name)) }
func (v *visit) posted(name string) string { return v.r.PostForm.Get(name) }

// redirect sends the browser to a page, which shows the notice once.
func (v *visit) redirect(path, notice string) error {
	if notice != "" {
		v.sessions.edit(v.session.id, func(s *session) { s.notice = notice })
	}
	http.Redirect(v.w, v.r, path, http.StatusSeeOther)
	return nil
}
