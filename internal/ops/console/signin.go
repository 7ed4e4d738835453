package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"hash/maphash"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/time/rate"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/value"
)

func init() {
	routeFor(anyone, "GET /signin", (*visit).signInPage)
	routeFor(anyone, "POST /signin", (*visit).signIn)
	routeFor(office.RoleViewer, "POST /signout", (*visit).signOut)
}

var errSignedOut = problem{http.StatusUnauthorized, "You are not signed in."}

// link is the address that lets in the first person at a hub with no account.
type link struct {
	mutex sync.Mutex
	// key is its secret. It is empty until Link has made one, and once that is used.
	key string
}

// Link returns the console's address. While the hub has no account, that is a new link
// which signs in the first to open it: keep it out of logs.
func (c *Console) Link(ctx context.Context) (string, error) {
	operators, err := c.hub.Accounts.List(ctx)
	if err != nil || len(operators) > 0 {
		return c.base.String(), err
	}
	c.link.mutex.Lock()
	defer c.link.mutex.Unlock()
	c.link.key = rand.Text()
	return c.base.String() + "/signin?key=" + c.link.key, nil
}

// redeem makes a guest of whoever has the link's key, once.
func (v *visit) redeem(key string) error {
	v.link.mutex.Lock()
	defer v.link.mutex.Unlock()
	if v.link.key == "" || !sameSecret(key, v.link.key) {
		return nil
	}
	begun, err := v.hub.Accounts.SignInAsGuest(v.r.Context(), "")
	if errors.Is(err, office.ErrRefused) {
		v.link.key = ""
		return nil
	}
	if err != nil {
		return err
	}
	v.link.key = ""
	return v.adopt(begun)
}

type signInPage struct {
	// Guest is set for one who has opened the link, and Accounts if the hub has any.
	Guest, Accounts bool
	// Provider names the identity provider, if there is one.
	Provider string
	// Next is the page to go on to.
	Next string
	// NewTab is set if this tab holds a form that the operator will want back.
	NewTab bool
	Error  string
}

// signInPage never renders under an address that holds the link's key, so that the key
// stays out of the address bar and of any Referer.
func (v *visit) signInPage() error {
	if v.r.URL.RawQuery != "" {
		if v.session.id == "" {
			if err := v.redeem(v.query("key")); err != nil {
				return err
			}
		}
		return v.redirect("/signin", "")
	}
	switch {
	case v.session.name != "":
		return v.redirect("/", "")
	case v.session.guest:
		return v.renderSignIn(http.StatusOK, "/", "")
	}
	return v.renderSignIn(http.StatusUnauthorized, "/", "")
}

// askToSignIn answers a request that needs a session, and has none.
func (v *visit) askToSignIn() error {
	const ended = "Your session has ended, so nothing was done."
	if v.r.Pattern == settlingOne {
		return v.renderSignIn(http.StatusUnauthorized, "/",
			ended+" Signing in opens a new tab. Then reload this page, and you have your form back as you typed it.")
	}
	if v.r.Method == http.MethodPost {
		return v.renderSignIn(http.StatusUnauthorized, "/", ended)
	}
	return v.renderSignIn(http.StatusUnauthorized, v.r.URL.RequestURI(), "")
}

func (v *visit) renderSignIn(status int, next, failure string) error {
	operators, err := v.hub.Accounts.List(v.r.Context())
	if err != nil {
		return err
	}
	page := signInPage{Guest: v.session.guest, Accounts: len(operators) > 0, Next: ownPath(next), Error: failure}
	page.NewTab = v.r.Pattern == settlingOne
	if v.provider != nil {
		page.Provider = v.provider.host
	}
	return v.render(status, "signin", "Sign in", page)
}

// plainPath matches no address that a browser would take for another site's, even once it is cleaned.
var plainPath = regexp.MustCompile(`^(/[\w%@+-][\w%@+.-]*)*/?(\?[[:graph:]]*)?$`)

// ownPath returns a path if it is one of the console's, and otherwise that of its first page.
func ownPath(path string) string {
	const most = 2000
	if !strings.HasPrefix(path, "/") || len(path) > most || !plainPath.MatchString(path) {
		return "/"
	}
	return path
}

func (v *visit) signIn() error {
	name := strings.Join(strings.Fields(v.posted("name")), " ")
	var err error
	switch {
	case v.session.name != "":
	case v.session.guest:
		err = v.nameGuest(name, v.posted("password"))
	default:
		err = v.signInByPassword(name, v.posted("password"))
	}
	if p, explained := errors.AsType[problem](err); explained {
		return v.renderSignIn(p.status, v.posted("next"), p.text)
	}
	if err != nil {
		return err
	}
	return v.redirect(ownPath(v.posted("next")), "")
}

// nameGuest takes the name of the one who opened the link. With a password, it makes the first account.
func (v *visit) nameGuest(name, password string) error {
	const maxName = 60
	if name == "" || utf8.RuneCountInString(name) > maxName || value.Printable(name) != name {
		return badForm("Give a name of 1 to %d printable characters.", maxName)
	}
	if password == "" {
		begun, err := v.hub.Accounts.SignInAsGuest(v.r.Context(), name)
		return v.enter(begun, err, "by the link")
	}
	if err := v.addOperator(name, office.RoleAdmin, password); err != nil {
		return badForm("%s.", sentence(err.Error()))
	}
	return v.signInByPassword(name, password)
}

func (v *visit) signInByPassword(name, password string) error {
	begun, err := v.checkPassword(name, password)
	return v.enter(begun, err, "by password")
}

// checkPassword begins a session if the password is right, unless too many have been tried.
func (v *visit) checkPassword(name, password string) (office.Session, error) {
	if !v.attempts.allow(name) {
		return office.Session{}, problem{http.StatusTooManyRequests,
			"Too many passwords have been tried for that name. Wait a minute, and try again."}
	}
	// Hashing is slow by design, and must leave the other processors to the hub.
	v.attempts.hashing.Lock()
	begun, err := v.hub.Accounts.SignInByPassword(v.r.Context(), name, password)
	v.attempts.hashing.Unlock()
	return begun, v.auditRefusal(name, "by password", err)
}

// noAccount stands in the audit log for a name that is no account's, and so may be a password in the wrong field.
const noAccount = "(no account)"

// auditRefusal records the failure of a sign-in if it is a refusal, and returns it. Names
// without an account share one limit, so that strangers cannot fill the log.
func (v *visit) auditRefusal(name, how string, failure error) error {
	if !errors.Is(failure, office.ErrRefused) {
		return failure
	}
	operators, err := v.hub.Accounts.List(v.r.Context())
	if err != nil {
		return err
	}
	entry := v.auditEntry(session{name: noAccount}, "sign in", how)
	entry.Outcome, entry.Failed = failure.Error(), true
	at := slices.IndexFunc(operators, func(o office.Operator) bool { return strings.EqualFold(o.Name, name) })
	if at >= 0 {
		entry.Operator = operators[at].Name
	} else if !v.attempts.allow(noAccount) {
		return failure
	}
	return cmp.Or(v.hub.Audit(v.r.Context(), &entry), failure)
}

// enter takes the outcome of signing in, and records a success.
func (v *visit) enter(begun office.Session, failure error, how string) error {
	if errors.Is(failure, office.ErrRefused) {
		return problem{http.StatusUnauthorized, sentence(failure.Error()) + "."}
	}
	if failure != nil {
		return failure
	}
	entry := v.auditEntry(sessionOf(begun), "sign in", how)
	entry.Outcome = done
	if err := v.hub.Audit(v.r.Context(), &entry); err != nil {
		return err
	}
	return v.adopt(begun)
}

func (v *visit) signOut() error {
	err := v.auditedPlainly("sign out", "", func() error { return v.hub.Accounts.SignOut(v.r.Context(), v.session.id) })
	if err != nil {
		return err
	}
	v.dropCookie(sessionCookie)
	v.w.Header().Set("Clear-Site-Data", `"cache"`) // the browser may keep pages of rejects, for Back
	return v.redirect("/signin", "")
}

// attempts slows the guessing of passwords. Names share a fixed number of limiters, so
// that made-up names take no memory, and look like real ones.
type attempts struct {
	hashing sync.Mutex

	mutex    sync.Mutex
	limiters [4096]*rate.Limiter
}

const (
	attemptsAtOnce = 10
	attemptEvery   = 15 * time.Second
)

var attemptSeed = maphash.MakeSeed()

// allow counts an attempt under a name, and reports whether it may be made.
func (a *attempts) allow(name string) bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	at := maphash.String(attemptSeed, strings.ToLower(name)) % uint64(len(a.limiters))
	if a.limiters[at] == nil {
		a.limiters[at] = rate.NewLimiter(rate.Every(attemptEvery), attemptsAtOnce)
	}
	return a.limiters[at].Allow()
}
