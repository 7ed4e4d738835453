package console

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
)

type signInPage struct {
	// Guest is set for someone who has opened the first link, and Accounts if the hub has any.
	Guest, Accounts bool
	// Provider names the identity provider, if there is one.
	Provider string
	// Next is the page to go on to.
	Next string
	// NewTab is set if this tab holds a form that the operator will want back.
	NewTab bool
	Error  string
}

// showSignIn never renders under an address that holds the link's key, so that the key
// stays out of the address bar and of any Referer.
func (req *request) showSignIn() error {
	if req.r.URL.RawQuery != "" {
		if req.session.secret == "" {
			if err := req.redeemLink(req.query("key")); err != nil {
				return err
			}
		}
		return req.redirect("/signin", "")
	}
	switch {
	case req.session.name != "":
		return req.redirect("/", "")
	case req.session.guest:
		return req.renderSignIn(http.StatusOK, "/", "")
	}
	return req.renderSignIn(http.StatusUnauthorized, "/", "")
}

// askToSignIn answers a request that needs a session, and has none.
func (req *request) askToSignIn() error {
	const ended = "Your session has ended, so nothing was done."
	if req.r.Pattern == settleRejectPattern {
		return req.renderSignIn(http.StatusUnauthorized, "/",
			ended+" Signing in opens a new tab. Then reload this page, and you have your form back as you typed it.")
	}
	if req.r.Method == http.MethodPost {
		return req.renderSignIn(http.StatusUnauthorized, "/", ended)
	}
	return req.renderSignIn(http.StatusUnauthorized, req.r.URL.RequestURI(), "")
}

func (req *request) renderSignIn(status int, next, failure string) error {
	operators, err := req.hub.Accounts.List(req.ctx)
	if err != nil {
		return err
	}
	page := signInPage{
		Guest:    req.session.guest,
		Accounts: len(operators) > 0,
		Next:     localPath(next),
		NewTab:   req.r.Pattern == settleRejectPattern,
		Error:    failure,
	}
	if req.console.provider != nil {
		page.Provider = req.console.provider.host
	}
	return req.render(status, "signin", "Sign in", page)
}

// plainPath matches no address that a browser would take for another site's, even once it is cleaned.
var plainPath = regexp.MustCompile(`^(/[\w%@+-][\w%@+.-]*)*/?(\?[[:graph:]]*)?$`)

// localPath returns path if it stays within the console, and otherwise "/".
func localPath(path string) string {
	const maxBytes = 2000
	if !strings.HasPrefix(path, "/") || len(path) > maxBytes || !plainPath.MatchString(path) {
		return "/"
	}
	return path
}

// signIn takes the posted form: a guest's name, or an operator's name and password.
func (req *request) signIn() error {
	name := strings.Join(strings.Fields(req.posted("name")), " ")
	var err error
	switch {
	case req.session.name != "": // signed in already
	case req.session.guest:
		err = req.nameGuest(name, req.posted("password"))
	default:
		err = req.signInByPassword(name, req.posted("password"))
	}
	return req.answerSignIn(req.posted("next"), err)
}

// answerSignIn goes on to the next page if signing in has worked, and otherwise shows the form again.
func (req *request) answerSignIn(next string, failure error) error {
	if explained, ok := errors.AsType[pageError](failure); ok {
		return req.renderSignIn(explained.status, next, explained.text)
	}
	if failure != nil {
		return failure
	}
	return req.redirect(localPath(next), "")
}

// noAccount stands in the audit log for a name that is no account's, and so may be a password in the wrong field.
const noAccount = "(no account)"

// auditRefusal records a failed sign-in if the hub refused it. It returns the failure, or its own error.
// Names without an account share one rate limit, so that strangers cannot fill the log.
func (req *request) auditRefusal(name, how string, failure error) error {
	if !errors.Is(failure, office.ErrRefused) {
		return failure
	}
	operators, err := req.hub.Accounts.List(req.ctx)
	if err != nil {
		return err
	}
	entry := req.auditEntry(session{name: noAccount}, "sign in", how)
	entry.Outcome = failure.Error()
	entry.Failed = true
	at := slices.IndexFunc(operators, func(o office.Operator) bool { return strings.EqualFold(o.Name, name) })
	if at >= 0 {
		entry.Operator = operators[at].Name
	} else if !req.console.passwordLimiter.allow(noAccount) {
		return failure
	}
	if err := req.hub.Audit(req.ctx, &entry); err != nil {
		return err
	}
	return failure
}

// explainRefusal turns the hub's refusal of a sign-in into a pageError. It returns any other error as it is.
func explainRefusal(err error) error {
	if errors.Is(err, office.ErrRefused) {
		return pageError{http.StatusUnauthorized, capitalise(err.Error()) + "."}
	}
	return err
}

// finishSignIn records a sign-in in the audit log, and gives the browser its session.
func (req *request) finishSignIn(begun office.Session, how string) error {
	entry := req.auditEntry(sessionOf(begun), "sign in", how)
	entry.Outcome = outcomeDone
	if err := req.hub.Audit(req.ctx, &entry); err != nil {
		return err
	}
	return req.switchSession(begun)
}

func (req *request) signOut() error {
	err := req.audited("sign out", "", func() error { return req.hub.Accounts.SignOut(req.ctx, req.session.secret) })
	if err != nil {
		return err
	}
	req.dropCookie(sessionCookie)
	req.w.Header().Set("Clear-Site-Data", `"cache"`) // the browser may keep pages of rejects, for Back
	return req.redirect("/signin", "")
}
