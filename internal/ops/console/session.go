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

// session is one browser's. The hub keeps it, so any of its servers can answer.
type session struct {
	// id is its secret, and token what its forms carry.
	id, token string
	// name is that of its account. A guest has none until they give one.
	name  string
	role  office.Role
	guest bool
}

func sessionOf(s office.Session) session {
	if s.Secret == "" {
		return session{}
	}
	return session{id: s.Secret, token: sign(s.Secret, "form"), name: s.Name, role: s.Role, guest: s.Guest}
}

var cookieText = base64.RawURLEncoding

// sign returns what only the holder of a secret can make of a text.
func sign(secret, text string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return cookieText.EncodeToString(mac.Sum(nil))
}

func sameSecret(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// cookieKind tells the console's cookies apart.
type cookieKind string

const (
	sessionCookie  cookieKind = ""
	noticeCookie   cookieKind = "-notice"
	providerCookie cookieKind = "-oidc"
)

// cookieName has the port in it, since the ports of a host share their cookies.
func (c *Console) cookieName(kind cookieKind) string { return "satchel" + c.base.Port() + string(kind) }

func (v *visit) cookie(kind cookieKind) string {
	cookie, err := v.r.Cookie(v.cookieName(kind))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie uses Lax, so that a link to a reject works from a mail. No GET changes the fleet.
func (v *visit) setCookie(kind cookieKind, content string, lasts time.Duration) {
	http.SetCookie(v.w, &http.Cookie{Name: v.cookieName(kind), Value: content, Path: "/", MaxAge: int(lasts.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: v.base.Scheme == "https"})
}

func (v *visit) dropCookie(kind cookieKind) { v.setCookie(kind, "", -time.Second) }

func (v *visit) findSession() error {
	secret := v.cookie(sessionCookie)
	if secret == "" {
		return nil
	}
	found, err := v.hub.Accounts.FindSession(v.r.Context(), secret)
	v.session = sessionOf(found)
	return err
}

// adopt gives the browser a session that has just begun, in place of any that it had.
func (v *visit) adopt(begun office.Session) error {
	if v.session.id != "" {
		if err := v.hub.Accounts.SignOut(v.r.Context(), v.session.id); err != nil {
			return err
		}
	}
	v.session = sessionOf(begun)
	v.setCookie(sessionCookie, begun.Secret, office.SessionLasts)
	return nil
}

// leaveNotice has the next page show a text, whichever server answers.
func (v *visit) leaveNotice(notice string) {
	content := cookieText.EncodeToString([]byte(text(notice)))
	v.setCookie(noticeCookie, content+"."+sign(v.session.id, content), time.Minute)
}

// takeNotice returns what leaveNotice left, once.
func (v *visit) takeNotice() string {
	content, signature, found := strings.Cut(v.cookie(noticeCookie), ".")
	if !found || v.session.id == "" {
		return ""
	}
	v.dropCookie(noticeCookie)
	notice, err := cookieText.DecodeString(content)
	if err != nil || !sameSecret(signature, sign(v.session.id, content)) {
		return ""
	}
	return string(notice)
}
