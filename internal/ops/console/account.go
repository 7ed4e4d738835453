package console

import (
	"errors"

	"github.com/satchel/satchel/internal/headoffice/office"
)

type accountPage struct {
	Name  string
	Role  office.Role
	Guest bool
	Error string
}

func (req *request) showAccount() error { return req.renderAccount(nil) }

// renderAccount shows the session's own account, with the failure of its form, which may be nil.
func (req *request) renderAccount(failure error) error {
	status, text := formFailure(failure)
	page := accountPage{Name: req.session.name, Role: req.session.role, Guest: req.session.guest, Error: text}
	return req.render(status, "account", "Your account", page)
}

// changeOwnPassword sets the posted password. That ends all the account's sessions, so it signs this browser in again.
func (req *request) changeOwnPassword() error {
	password := req.posted("new")
	if password == "" || password != req.posted("again") {
		return req.renderAccount(badForm("Give the new password twice, the same."))
	}
	if err := req.replacePassword(req.posted("password"), password); err != nil {
		return req.renderAccount(err)
	}
	begun, err := req.hub.Accounts.SignInByPassword(req.ctx, req.session.name, password)
	if err != nil {
		return explainRefusal(err)
	}
	if err := req.finishSignIn(begun, "by password"); err != nil {
		return err
	}
	return req.redirect("/account", "Your password is changed, and your other sessions have ended.")
}

// replacePassword gives the session's account a new password, if the present one is right.
func (req *request) replacePassword(present, password string) error {
	name := req.session.name
	_, err := req.checkPassword(name, present)
	if errors.Is(err, office.ErrRefused) {
		return badForm("That is not your present password.")
	}
	if err != nil {
		return err
	}
	return req.audited("operator set", name+": a new password", func() error {
		return req.hub.Accounts.Change(req.ctx, name, office.OperatorChange{Password: &password})
	})
}
