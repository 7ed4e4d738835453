package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"net/http"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// session is one browser's sign-in. The hub's database keeps it, so any of the hub's servers can answer.
type session struct {
	// secret is in the browser's cookie.
	secret string
	// token is derived from the secret. Every form of the session carries it.
	token string
	// name is the account's. A guest has none until they give one.
	name string
	role office.Role
	// guest is set for someone who came in by the first link, and has no account.
	guest bool
}

func sessionOf(s office.Session) session {
	if s.Secret == "" {
		return session{}
	}
	return session{secret: s.Secret, token: sign(s.Secret, "form"), name: s.Name, role: s.Role, guest: s.Guest}
}

var cookieEncoding = base64.RawURLEncoding

// sign returns the HMAC of a text under a secret.
func sign(secret, text string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return cookieEncoding.EncodeToString(mac.Sum(nil))
}

// sameSecret compares in constant time.
func sameSecret(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// cookieKind tells the console's cookies apart.
type cookieKind string

const (
	sessionCookie  cookieKind = ""
	noticeCookie   cookieKind = "-notice"
	providerCookie cookieKind = "-oidc"
)

// cookieName returns a name with the port in it, since the ports of a host share their cookies.
func (c *Console) cookieName(kind cookieKind) string {
	return "satchel" + c.base.Port() + string(kind)
}

func (req *request) cookie(kind cookieKind) string {
	cookie, err := req.r.Cookie(req.console.cookieName(kind))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie uses SameSite=Lax, so that a link to a reject works from a mail. That is safe
// because no GET changes the fleet.
func (req *request) setCookie(kind cookieKind, content string, lasts time.Duration) {
	http.SetCookie(req.w, &http.Cookie{
		Name:     req.console.cookieName(kind),
		Value:    content,
		Path:     "/",
		MaxAge:   int(lasts.Seconds()),
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode,
		Secure:   req.console.base.Scheme == "https",
	})
}

func (req *request) dropCookie(kind cookieKind) { req.setCookie(kind, "", -time.Second) }

// findSession sets req.session from the browser's cookie. A session that has ended counts as none.
func (req *request) findSession() error {
	secret := req.cookie(sessionCookie)
	if secret == "" {
		return nil
	}
	found, err := req.hub.Accounts.FindSession(req.ctx, secret)
	req.session = sessionOf(found)
	return err
}

// switchSession gives the browser a session that has just begun, in place of any that it had.
func (req *request) switchSession(begun office.Session) error {
	if req.session.secret != "" {
		if err := req.hub.Accounts.SignOut(req.ctx, req.session.secret); err != nil {
			return err
		}
	}
	req.session = sessionOf(begun)
	req.setCookie(sessionCookie, begun.Secret, office.SessionLasts)
	return nil
}

// leaveNotice has the next page show a text. That travels in a signed cookie, so any server can answer.
func (req *request) leaveNotice(notice string) {
	content := cookieEncoding.EncodeToString([]byte(printableLine(notice)))
	req.setCookie(noticeCookie, content+"."+sign(req.session.secret, content), time.Minute)
}

// takeNotice returns the text that leaveNotice left, or "", and drops its cookie.
func (req *request) takeNotice() string {
	content, signature, found := strings.Cut(req.cookie(noticeCookie), ".")
	if !found || req.session.secret == "" {
		return ""
	}
	req.dropCookie(noticeCookie)
	notice, err := cookieEncoding.DecodeString(content)
	if err != nil || !sameSecret(signature, sign(req.session.secret, content)) {
		return ""
	}
	return string(notice)
}
