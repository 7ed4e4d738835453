package console

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/value"
)

const (
	sessionLasts = 12 * time.Hour
	maxSessions  = 10_000
	maxName      = 60
)

var errSignedOut = problem{http.StatusUnauthorized,
	"Open the link that `satchel hub serve` printed when it started. Each start prints a new one, and a session lasts 12 hours."}

// session is one browser's. It has no name until the operator gives one.
type session struct {
	id, token, name string
	notice          string
	ends            time.Time
}

type sessions struct {
	mutex sync.Mutex
	// byDigest keeps the time of a look-up from telling of any id.
	byDigest map[[sha256.Size]byte]*session
}

func (all *sessions) start(name string) (session, error) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if all.byDigest == nil {
		all.byDigest = map[[sha256.Size]byte]*session{}
	}
	maps.DeleteFunc(all.byDigest, func(_ [sha256.Size]byte, s *session) bool { return time.Now().After(s.ends) })
	if len(all.byDigest) >= maxSessions {
		return session{}, problem{http.StatusTooManyRequests, "There are too many sessions. Restart `satchel hub serve` to end them all."}
	}
	s := session{id: rand.Text(), token: rand.Text(), name: name, ends: time.Now().Add(sessionLasts)}
	all.byDigest[sha256.Sum256([]byte(s.id))] = new(s)
	return s, nil
}

// edit changes the session with that id, unless there is none or it has ended.
func (all *sessions) edit(id string, change func(*session)) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if s := all.byDigest[sha256.Sum256([]byte(id))]; s != nil && time.Now().Before(s.ends) {
		change(s)
	}
}

func (all *sessions) find(id string) (found session) {
	all.edit(id, func(s *session) { found = *s })
	return found
}

func (all *sessions) end(id string) { all.edit(id, func(s *session) { s.ends = time.Time{} }) }

func sameSecret(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// cookieName has the port in it, since the ports of a host share their cookies.
func (c *Console) cookieName() string { return "satchel" + c.base.Port() }

// begin replaces the browser's session with a new one.
func (v *visit) begin(name string) (err error) {
	v.sessions.end(v.session.id)
	if v.session, err = v.sessions.start(name); err == nil {
		v.setCookie(v.session.id, sessionLasts)
	}
	return err
}

// setCookie uses Lax, so that a link to a reject works from a mail. No GET changes the hub.
func (v *visit) setCookie(id string, lasts time.Duration) {
	http.SetCookie(v.w, &http.Cookie{Name: v.cookieName(), Value: id, Path: "/", MaxAge: int(lasts.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: v.base.Scheme == "https"})
}

// signInPage never renders under an address that holds the key, so that the key
// stays out of the address bar and of any Referer.
func (v *visit) signInPage() error {
	if v.r.URL.RawQuery != "" {
		if v.session.id == "" && sameSecret(v.query("key"), v.key) {
			if err := v.begin(""); err != nil {
				return err
			}
		}
		return v.redirect("/signin", "")
	}
	if v.session.id == "" {
		return errSignedOut
	} else if v.session.name != "" {
		return v.redirect("/", "")
	}
	return v.render(http.StatusOK, "signin", "Sign in", "")
}

func (v *visit) signIn() error {
	name := strings.Join(strings.Fields(v.posted("name")), " ")
	if v.session.name != "" {
		return v.redirect("/", "")
	} else if name == "" || utf8.RuneCountInString(name) > maxName || value.Printable(name) != name {
		return v.render(http.StatusBadRequest, "signin", "Sign in", "Give a name of 1 to 60 printable characters.")
	}
	if err := v.begin(name); err != nil {
		return err
	}
	return v.redirect("/", "")
}

func (v *visit) signOut() error {
	v.sessions.end(v.session.id)
	v.setCookie("", -time.Second)
	return v.redirect("/signin", "")
}
