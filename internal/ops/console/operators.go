package console

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	routeFor(office.RoleAdmin, "GET /operators", func(v *visit) error { return v.renderOperators(nil) })
	routeFor(office.RoleAdmin, "POST /operators", (*visit).manageOperator)
	route("GET /account", func(v *visit) error { return v.renderAccount(nil) })
	routeFor(office.RoleViewer, "POST /account", (*visit).changeOwnPassword)
}

// refused returns the status and the text with which a page shows a form's failure, if there is one.
func refused(failure error) (status int, text string) {
	if failure == nil {
		return http.StatusOK, ""
	}
	return min(statusOf(failure), http.StatusUnprocessableEntity), failure.Error()
}

type operatorsPage struct {
	Operators []office.Operator
	Roles     []office.Role
	// Self is the account of whoever looks, which they cannot change here.
	Self     string
	Provider bool
	Error    string
}

func (v *visit) renderOperators(failure error) error {
	operators, err := v.hub.Accounts.List(v.r.Context())
	if err != nil {
		return err
	}
	page := operatorsPage{Operators: operators, Self: v.session.name, Provider: v.provider != nil}
	page.Roles = []office.Role{office.RoleViewer, office.RoleOperator, office.RoleAdmin}
	if v.session.guest {
		page.Roles = []office.Role{office.RoleAdmin}
	}
	var status int
	status, page.Error = refused(failure)
	return v.render(status, "operators", "Operators", page)
}

// passwordPage shows a password that was just made, once.
type passwordPage struct {
	Name, Password string
}

func (v *visit) manageOperator() error {
	name, order, password := strings.TrimSpace(v.posted("name")), v.posted("do"), ""
	if order == "password" || order == "add" && v.posted("provider") == "" {
		password = rand.Text()
	}
	if err := v.orderAccount(order, name, office.Role(v.posted("role")), password); err != nil {
		return v.renderOperators(err)
	}
	if password != "" {
		return v.render(http.StatusOK, "password", "Password", passwordPage{name, password})
	}
	if order == "remove" {
		return v.redirect("/operators", name+" is removed, and signed out.")
	}
	return v.redirect("/operators", fmt.Sprintf("%s has the role %s.", name, v.posted("role")))
}

// orderAccount leaves admins their own accounts, so that none locks themselves out.
func (v *visit) orderAccount(order, name string, role office.Role, password string) error {
	ctx := v.r.Context()
	change := func(what string, change office.OperatorChange) error {
		return v.auditedPlainly("operator set", name+": "+what, func() error {
			return v.hub.Accounts.Change(ctx, name, change)
		})
	}
	switch {
	case order == "add" && v.session.guest && role != office.RoleAdmin:
		return badForm("The first account must be an admin's, since it ends your session.")
	case order == "add":
		return v.addOperator(name, role, password)
	case strings.EqualFold(name, v.session.name):
		return badForm("Another admin must change or remove your own account.")
	case order == "role":
		return change("role "+string(role), office.OperatorChange{Role: role})
	case order == "password":
		return change("a new password", office.OperatorChange{Password: &password})
	case order == "remove":
		return v.auditedPlainly("operator remove", name, func() error { return v.hub.Accounts.Remove(ctx, name) })
	}
	return badForm("An account can be added, changed or removed.")
}

func (v *visit) addOperator(name string, role office.Role, password string) error {
	return v.auditedPlainly("operator add", fmt.Sprintf("%s: role %s", name, role), func() error {
		return v.hub.Accounts.Add(v.r.Context(), name, role, password)
	})
}

type accountPage struct {
	Name  string
	Role  office.Role
	Guest bool
	Error string
}

func (v *visit) renderAccount(failure error) error {
	status, text := refused(failure)
	return v.render(status, "account", "Your account", accountPage{v.session.name, v.session.role, v.session.guest, text})
}

func (v *visit) changeOwnPassword() error {
	ctx, name, password := v.r.Context(), v.session.name, v.posted("new")
	if password == "" || password != v.posted("again") {
		return v.renderAccount(badForm("Give the new password twice, the same."))
	}
	_, err := v.checkPassword(name, v.posted("password"))
	if errors.Is(err, office.ErrRefused) {
		err = badForm("That is not your present password.")
	}
	if err == nil {
		err = v.auditedPlainly("operator set", name+": a new password", func() error {
			return v.hub.Accounts.Change(ctx, name, office.OperatorChange{Password: &password})
		})
	}
	if err != nil {
		return v.renderAccount(err)
	}
	begun, err := v.hub.Accounts.SignInByPassword(ctx, name, password)
	if err := v.enter(begun, err, "by password"); err != nil {
		return err
	}
	return v.redirect("/account", "Your password is changed, and your other sessions have ended.")
}
