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

func init() { route("GET /audit", (*visit).auditLog) }

// done is the outcome of an action that has no more to say.
const done = "done"

func (v *visit) auditEntry(s session, action, detail string) office.AuditEntry {
	name := s.name
	if s.guest {
		name = strings.TrimSpace(name + " (link)") // no account's name has brackets
	}
	from, _, _ := net.SplitHostPort(v.r.RemoteAddr)
	return office.AuditEntry{Via: "console", Operator: name, From: from, Action: action, Detail: detail}
}

// audited changes the hub. The action goes into the audit log first, and is not
// done if that fails; its outcome follows.
func (v *visit) audited(action, detail string, do func() (outcome string, err error)) error {
	entry := v.auditEntry(v.session, action, detail)
	if err := v.hub.Audit(v.r.Context(), &entry); err != nil {
		return err
	}
	v.acting = true
	outcome, err := do()
	if errors.Is(context.Cause(v.r.Context()), office.ErrUnreachable) {
		return err
	}
	entry.Outcome, entry.Failed = cmp.Or(outcome, done), err != nil
	if err != nil {
		entry.Outcome = strings.TrimSpace(outcome + " " + err.Error())
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.r.Context()), v.patience) // the browser may have gone
	defer cancel()
	_ = v.hub.Audit(ctx, &entry) // the log then shows that the outcome is not known
	return err
}

// auditedPlainly is audited, for an action that is either done or not.
func (v *visit) auditedPlainly(action, detail string, do func() error) error {
	return v.audited(action, detail, func() (string, error) { return "", do() })
}

func (v *visit) auditLog() error {
	ctx, filter := v.r.Context(), office.AuditFilter{Operator: v.query("operator")}
	_, total, err := v.hub.AuditLog(ctx, filter, 0, 0)
	if err != nil {
		return err
	}
	page := paged[office.AuditEntry]{pager: v.pager("page", total, perPage)}
	page.Items, _, err = v.hub.AuditLog(ctx, filter, page.First-1, perPage)
	if err != nil {
		return err
	}
	return v.render(http.StatusOK, "audit", "Audit log", page)
}
