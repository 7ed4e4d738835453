package office_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// expectOperators fails unless the accounts are these, each written as "NAME ROLE".
func expectOperators(f *fleettest.Fleet, want ...string) {
	f.T.Helper()
	operators, err := f.Hub.Accounts.List(f.T.Context())
	f.Must(err)
	var got []string
	for _, o := range operators {
		got = append(got, fmt.Sprint(o.Name, " ", o.Role))
	}
	if !slices.Equal(got, want) {
		f.T.Errorf("the accounts are %q, want %q", got, want)
	}
}

// changeStaff removes ana, demotes ben and adds dan after a backup. It returns a session of cat's from before.
func changeStaff(f *fleettest.Fleet, backUp func()) office.Session {
	ctx := f.T.Context()
	for _, name := range []string{"ana", "ben", "cat"} {
		f.Must(f.Hub.Accounts.Add(ctx, name, office.RoleAdmin, ""))
	}
	session, err := f.Hub.Accounts.SignInByProvider(ctx, "cat", "cat")
	f.Must(err)
	backUp()
	f.Must(f.Hub.Accounts.SignOut(ctx, session.Secret))
	f.Must(f.Hub.Accounts.Remove(ctx, "ana"))
	f.Must(f.Hub.Accounts.Change(ctx, "ben", office.OperatorChange{Role: office.RoleViewer}))
	f.Must(f.Hub.Accounts.Add(ctx, "dan", office.RoleOperator, ""))
	f.Must(f.Hub.Audit(ctx, &office.AuditEntry{Operator: "cat", Action: "node pause", Outcome: "done"}))
	return session
}

func TestARestoreKeepsTheAccountsAndTheAuditLog(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, fleettest.ShopSchema, fleettest.ShopRules)
		var backup string
		ended := changeStaff(f, func() { backup = takeBackup(f) })
		restoreFrom(f, backup)
		expectOperators(f, "ben viewer", "cat admin", "dan operator")
		entries, _, err := f.Hub.AuditLog(t.Context(), office.AuditFilter{Operator: "Cat"}, 0, 10)
		if err != nil || len(entries) != 1 {
			t.Errorf("the audit log has %v (%v)", entries, err)
		}
		if session, err := f.Hub.Accounts.FindSession(t.Context(), ended.Secret); err != nil || session.Secret != "" {
			t.Errorf("a session that had ended is back: %v, %v", session, err)
		}
	})
}

func TestABackupPutInPlaceByHandGivesNoAccessBack(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, fleettest.ShopSchema, fleettest.ShopRules)
	var swap func()
	var removed office.Session
	changeStaff(f, func() {
		var err error
		removed, err = f.Hub.Accounts.SignInByProvider(t.Context(), "ana", "ana")
		f.Must(err)
		swap = hubBackup(f)
	})
	swap()
	if session, err := f.Hub.Accounts.FindSession(t.Context(), removed.Secret); err != nil || session.Secret != "" {
		t.Errorf("a removed account's session is back: %v, %v", session, err)
	}
	if _, err := f.Hub.Accounts.SignInByProvider(t.Context(), "ana", "ana"); !errors.Is(err, office.ErrRefused) {
		t.Errorf("a removed account signs in: %v", err)
	}
	expectOperators(f, "cat admin")
}
