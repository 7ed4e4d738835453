package console

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// auditOf returns the entries of the audit log, oldest first, as "OPERATOR: ACTION DETAIL".
func auditOf(f *fleettest.Fleet) (lines []string) {
	entries, _, err := f.Hub.AuditLog(f.T.Context(), office.AuditFilter{}, 0, 1000)
	f.Must(err)
	for _, e := range slices.Backward(entries) {
		line := strings.TrimSpace(fmt.Sprintf("%s: %s %s", e.Operator, e.Action, e.Detail))
		if e.Failed || e.Outcome == "" {
			line += " (not done)"
		}
		lines = append(lines, line)
	}
	return lines
}

func expectAudit(f *fleettest.Fleet, want ...string) {
	f.T.Helper()
	if got := auditOf(f); !slices.Equal(got, want) {
		f.T.Errorf("the audit log has %q, want %q", got, want)
	}
}

func (b browser) signInWith(name, password, want string) {
	b.Helper()
	b.do(enter("[name=name]", name), enter("[name=password]", password))
	b.load(press("main button"), want)
}

func TestTheLinkMakesTheFirstAdminWhoMakesTheOthers(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		ana, ben := newTab(t), newTab(t)
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		s, other := serve(f), serve(f)
		link, unused := s.newLink(), other.newLink()
		ana.open(s, link, "Who is this?")
		ana.checkLayout("first-account")
		ben.open(s, link, "You are not signed in")
		ana.signInWith("ana", "too short", "at least 12 characters")
		ana.signInWith("ana", "correct horse battery", "Sign out")
		ben.open(other, unused, "Password")
		if link := serve(f).newLink(); link != "" {
			t.Errorf("with an account, the link is %q", link)
		}

		ana.open(s, "/operators", "(you)")
		ana.do(enter("#add [name=name]", "ben"), enter("#add [name=role]", "operator"))
		ana.load(press("[value=add]"), "The password of ben")
		ana.checkLayout("password")
		password := read(ana, chromedp.Evaluate[string](`document.querySelector(".secret").innerText`))
		ben.open(other, "/nodes/a", "Password")
		ben.signInWith("ben", "correct horse battery", "The name or the password is wrong")
		ben.checkLayout("signin")
		ben.signInWith("Ben", password, "Where it stands")
		ben.load(press("[value=pause]"), "Paused a")

		ana.open(s, "/operators", "ben")
		ana.checkLayout("operators")
		ana.do(enter(`[aria-label="Role of ben"]`, "viewer"))
		ana.load(press("[value=role]"), "ben has the role viewer")
		ben.load(press("[value=resume]"), "Your session has ended, so nothing was done")
		ana.open(s, "/audit?operator=ben", "node pause")
		ana.open(s, "/audit", "operator set")
		ana.checkLayout("audit")
		ana.open(s, "/account", "Your role is admin")
		ana.checkLayout("account")
		expectAudit(f, "(link): operator add ana: role admin (not done)", "(link): operator add ana: role admin",
			"ana: sign in by password", "ana: operator add ben: role operator", "ben: sign in by password (not done)",
			"ben: sign in by password", "ben: node pause a", "ana: operator set ben: role viewer")
	})
}

func TestASessionHoldsAtEveryServerUntilItsAccountGoes(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		first := signedInAs(f, "ana", office.RoleOperator)
		// A second server behind the same address is also what a restart gives.
		second := serveWith(f, f.Config(), Options{URL: first.url})
		second.client, second.token = first.client, first.token
		second.post("/nodes/a", "do", "pause").has("Paused a")
		f.Must(f.Hub.Accounts.Remove(t.Context(), "ana"))
		first.get("/").is(http.StatusUnauthorized)
		second.post("/nodes/a", "do", "resume").is(http.StatusUnauthorized)
		expectAudit(f, "ana: node pause a")
	})
}

func TestEachRoleDoesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	s := serve(f)
	viewer, operator := s.newClient().as("vic", office.RoleViewer), s.newClient().as("oli", office.RoleOperator)
	if r := viewer.get("/nodes/a").has("Where it stands"); strings.Contains(r.words(), "Pause") {
		t.Error("a viewer is offered a pause")
	}
	for _, path := range []string{"/nodes/a", "/selection", "/rejects", "/rejects/1", "/enrol", "/operators"} {
		viewer.post(path, "do", "pause").is(http.StatusForbidden).has("yours is viewer")
	}
	for _, r := range []reply{
		operator.get("/operators"),
		operator.post("/operators", "do", "role", "name", "oli", "role", "admin"),
		operator.post("/enrol", "names", "d", "expires", "1d"),
		operator.post("/selection", "do", "revoke", "seen", "a:0"),
		operator.post("/selection", "do", "set", "seen", "a:0", "params", "p=1"),
	} {
		r.is(http.StatusForbidden).has("That takes the role admin")
	}
	operator.post("/nodes/a", "do", "revoke").is(http.StatusBadRequest)
	admin := s.newClient().as("ada", office.RoleAdmin)
	admin.post("/operators", "do", "remove", "name", "ADA").has("Another admin must")
	expectAudit(f)
}

func TestChangingAPasswordEndsTheOtherSessions(t *testing.T) {
	t.Parallel()
	const old, fresh = "the old password", "the new password"
	f := fleettest.New(t, fleettest.SQLite, fleettest.ShopSchema, fleettest.ShopRules)
	f.Must(f.Hub.Accounts.Add(t.Context(), "ana", office.RoleViewer, old))
	s := serve(f)
	other := s.newClient().as("ana", office.RoleViewer)
	r := s.post("/signin", "name", "ana", "password", old, "next", s.url+"/cycles")
	if r.Request.URL.String() != s.url+"/" {
		t.Errorf("signing in follows a whole address, to %s", r.Request.URL)
	}
	s.post("/account", "password", fresh, "new", fresh, "again", fresh).has("not your present password")
	s.post("/account", "password", old, "new", fresh, "again", fresh).has("Your password is changed", "Sign out")
	other.get("/").is(http.StatusUnauthorized)
	for range attemptsAtOnce {
		s.passwordLimiter.allow("ANA")
	}
	other.post("/signin", "name", "ana", "password", fresh).is(http.StatusTooManyRequests)
}

func TestRefusedSignInsAreAudited(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, fleettest.ShopSchema, fleettest.ShopRules)
	f.Must(f.Hub.Accounts.Add(t.Context(), "ana", office.RoleViewer, ""))
	s := serve(f)
	s.post("/signin", "name", "ANA", "password", "a guess").is(http.StatusUnauthorized)
	s.post("/signin", "name", "a password in the wrong field", "password", "ana").is(http.StatusUnauthorized)
	expectAudit(f, "ana: sign in by password (not done)", "(no account): sign in by password (not done)")
}
