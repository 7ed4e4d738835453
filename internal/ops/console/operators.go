package console

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
)

type operatorsPage struct {
	Operators []office.Operator
	Roles     []office.Role
	// Self is the account of the session, which cannot be changed here.
	Self string
	// Provider is set if operators can sign in by OpenID Connect.
	Provider bool
	Error    string
}

func (req *request) showOperators() error { return req.renderOperators(nil) }

// renderOperators lists the accounts, with the failure of a form, which may be nil.
func (req *request) renderOperators(failure error) error {
	operators, err := req.hub.Accounts.List(req.ctx)
	if err != nil {
		return err
	}
	page := operatorsPage{Operators: operators, Self: req.session.name, Provider: req.console.provider != nil}
	page.Roles = []office.Role{office.RoleViewer, office.RoleOperator, office.RoleAdmin}
	if req.session.guest {
		page.Roles = []office.Role{office.RoleAdmin}
	}
	var status int
	status, page.Error = formFailure(failure)
	return req.render(status, "operators", "Operators", page)
}

// passwordPage shows a password that was just made, once.
type passwordPage struct {
	Name, Password string
}

// manageOperator adds, changes or removes an account. It makes up any new password, and shows that once.
func (req *request) manageOperator() error {
	name := strings.TrimSpace(req.posted("name"))
	action := req.posted("do")
	password := ""
	if action == "password" || action == "add" && req.posted("provider") == "" {
		password = rand.Text()
	}
	if err := req.changeAccount(action, name, office.Role(req.posted("role")), password); err != nil {
		return req.renderOperators(err)
	}
	if password != "" {
		return req.render(http.StatusOK, "password", "Password", passwordPage{Name: name, Password: password})
	}
	if action == "remove" {
		return req.redirect("/operators", name+" is removed, and signed out.")
	}
	return req.redirect("/operators", fmt.Sprintf("%s has the role %s.", name, req.posted("role")))
}

// changeAccount carries out an action of the form. Admins cannot change or remove their own
// accounts, so that none locks themselves out.
func (req *request) changeAccount(action, name string, role office.Role, password string) error {
	change := func(what string, change office.OperatorChange) error {
		return req.audited("operator set", name+": "+what, func() error {
			return req.hub.Accounts.Change(req.ctx, name, change)
		})
	}
	switch {
	case action == "add" && req.session.guest && role != office.RoleAdmin:
		return badForm("The first account must be an admin's, since it ends your session.")
	case action == "add":
		return req.addOperator(name, role, password)
	case strings.EqualFold(name, req.session.name):
		return badForm("Another admin must change or remove your own account.")
	case action == "role":
		return change("role "+string(role), office.OperatorChange{Role: role})
	case action == "password":
		return change("a new password", office.OperatorChange{Password: &password})
	case action == "remove":
		return req.audited("operator remove", name, func() error { return req.hub.Accounts.Remove(req.ctx, name) })
	}
	return badForm("An account can be added, changed or removed.")
}

func (req *request) addOperator(name string, role office.Role, password string) error {
	return req.audited("operator add", fmt.Sprintf("%s: role %s", name, role), func() error {
		return req.hub.Accounts.Add(req.ctx, name, role, password)
	})
}
