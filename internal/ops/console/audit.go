package console

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// outcomeDone is the outcome of an action that has no more to say.
const outcomeDone = "done"

// auditEntry returns an entry, with no outcome yet, for an action of a session.
func (req *request) auditEntry(s session, action, detail string) office.AuditEntry {
	name := s.name
	if s.guest {
		name = strings.TrimSpace(name + " (link)") // no account's name has brackets
	}
	from, _, _ := net.SplitHostPort(req.r.RemoteAddr)
	return office.AuditEntry{Via: "console", Operator: name, From: from, Action: action, Detail: detail}
}

// auditedWithOutcome runs a change to the hub. The action goes into the audit log first, and is not
// done if that fails. The outcome that do returns is added afterwards.
func (req *request) auditedWithOutcome(action, detail string, do func() (outcome string, err error)) error {
	entry := req.auditEntry(req.session, action, detail)
	if err := req.hub.Audit(req.ctx, &entry); err != nil {
		return err
	}
	req.changeBegun = true
	outcome, err := do()
	if errors.Is(context.Cause(req.ctx), office.ErrUnreachable) {
		return err
	}
	entry.Outcome = cmp.Or(outcome, outcomeDone)
	if err != nil {
		entry.Failed = true
		entry.Outcome = strings.TrimSpace(outcome + " " + err.Error())
	}
	// The outcome is recorded even if the browser has gone.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(req.ctx), req.console.databaseTimeout)
	defer cancel()
	_ = req.hub.Audit(ctx, &entry) // if this fails, the log shows that the outcome is not known
	return err
}

// audited is auditedWithOutcome for an action that is either done or not.
func (req *request) audited(action, detail string, do func() error) error {
	return req.auditedWithOutcome(action, detail, func() (string, error) { return "", do() })
}

func (req *request) showAuditLog() error {
	filter := office.AuditFilter{Operator: req.query("operator")}
	_, total, err := req.hub.AuditLog(req.ctx, filter, 0, 0)
	if err != nil {
		return err
	}
	page := paged[office.AuditEntry]{pager: req.readPager("page", total, perPage)}
	page.Items, _, err = req.hub.AuditLog(req.ctx, filter, page.First-1, perPage)
	if err != nil {
		return err
	}
	return req.render(http.StatusOK, "audit", "Audit log", page)
}
