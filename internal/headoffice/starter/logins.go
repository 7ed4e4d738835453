package starter

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/system/lazyregexp"
)

// loginParameter is the parameter by which a node names the accounts that log in there.
const loginParameter = "login"

var (
	staffTable     = lazyregexp.New(`(^|_)(accounts?|staff|employees?|operators?)$`)
	passwordColumn = lazyregexp.New(
		`^((encrypted|hashed|crypted|user)_)?(password|passwd|pass|pwd|pw)(_(hash|digest|salt|bcrypt))?$`,
		`^salt$`,
	)
	// loginColumn matches what an application sets when someone logs in.
	loginColumn = lazyregexp.New(
		`^(last|current)_(login|log_in|logged_in|sign_in)(_(at|on|date|time|ip))?$`,
		`^(login|sign_in)_count$`,
		`^remember_created_at$`,
	)
	// loginNames are the columns by which people log in, the likeliest first.
	loginNames = []string{"username", "user_name", "login", "user_login", "email", "email_address", "name"}
)

// columnsMatching returns the ordinary columns whose plan.Words match a pattern.
func columnsMatching(t *schema.Table, pattern *regexp.Regexp) (columns []int) {
	for i, c := range t.Columns {
		if pattern.MatchString(plan.Words(c.Name)) && !c.Generated && c.Unusable == "" {
			columns = append(columns, i)
		}
	}
	return columns
}

// passwordsOf returns the columns that logging in needs, if the table has the accounts of an application's users.
func passwordsOf(t *schema.Table) []int {
	name := plan.Words(t.Name)
	accounts := accountTable().MatchString(name) || staffTable().MatchString(name) || hasColumn(t, loginColumn())
	if !accounts || whyLocal(t) != "" || whyPrivate(t) != "" {
		return nil
	}
	return columnsMatching(t, passwordColumn())
}

// loginStamps returns the columns that logging in changes, if the table has accounts with passwords.
func loginStamps(t *schema.Table) []int {
	columns := columnsMatching(t, loginColumn())
	if len(columns) == 0 || len(passwordsOf(t)) == 0 || len(t.Unwritable) > 0 {
		return nil
	}
	for i, c := range t.Columns {
		if isStamp(c) {
			columns = append(columns, i)
		}
	}
	return columns
}

// loginMerge returns the merge rule under which logins at two sites do not clash over one of the loginStamps.
func loginMerge(c schema.Column) string {
	switch name := plan.Words(c.Name); {
	case strings.HasSuffix(name, "_count") && isNumeric(c):
		return "add"
	case strings.HasSuffix(name, "_ip"), name == "remember_created_at": // logging out clears the last
		return "node"
	}
	return "max"
}

// loginRule returns the rule that sends each account to the nodes that name it.
func loginRule(t *schema.Table) string {
	by := keyOf(t)[0]
	for _, name := range slices.Backward(loginNames) {
		at := slices.IndexFunc(t.Columns, func(c schema.Column) bool { return plan.Words(c.Name) == name })
		if at >= 0 {
			by = at
		}
	}
	return rules.Rule{Param: loginParameter, By: []string{rules.Escape(t.Columns[by].Name)}, Accept: rules.All}.String()
}

// routeLogins sends passwords if that was chosen, and then accounts only to the nodes that need them.
func routeLogins(entries []*entry, choice Choice) error {
	if !choice.Logins {
		return nil
	}
	found := false
	for _, e := range entries {
		e.passwords = passwordsOf(e.Table)
		if len(e.passwords) > 0 {
			e.send = loginRule(e.Table)
			found = true
		}
	}
	if !found {
		return errors.New("no table looks like accounts with passwords; run the command without --logins, " +
			"and give the table of accounts its password in `columns`, and `send: {param: login, by: COLUMN}`")
	}
	for _, e := range entries {
		if e.send == "" && (isActionLog(e.Table) || linksAccountsToGroups(e.Table)) {
			e.send = followAccount(entries, e)
		}
	}
	for _, e := range entries {
		if len(e.passwords) > 0 {
			sendReferenced(entries, e)
		}
	}
	return nil
}

// lockedPassword is the `compute` that gives each account what Django takes for an unusable password.
const lockedPassword = `{password: "'!'"}`

// lockPasswords keeps Django's column for passwords where those stay at the hub. Without the
// column, every query for an account would fail.
func lockPasswords(entries []*entry, framework form.Framework) {
	for _, e := range entries {
		accounts := len(loginStamps(e.Table)) > 0 && slices.Contains(passwordsOf(e.Table), e.Column("password"))
		e.passwordLocked = framework == form.Django && accounts && e.whyOmitted(e.Column("password")) != ""
	}
}

// sendReferenced also sends an account to the nodes whose rows refer to it. Without it, joins
// there would leave those rows out, and Django would refuse to migrate.
func sendReferenced(entries []*entry, accounts *entry) {
	all := []string{accounts.send}
	for _, e := range entries {
		if !e.chosen || e.localReason != "" || e.send != "" {
			continue
		}
		for _, r := range e.References {
			if r.Table != accounts.FullName() {
				continue
			}
			rule := rules.Rule{ReferencedBy: rules.Escape(e.FullName()), Accept: rules.All}
			for _, name := range e.Names(r.Columns) {
				rule.By = append(rule.By, rules.Escape(name))
			}
			all = append(all, rule.String())
			accounts.referrers = append(accounts.referrers, e.FullName())
		}
	}
	if len(all) > 1 {
		accounts.send = "[" + strings.Join(all, ", ") + "]"
	}
}

// followAccount returns the rule by which rows go with their account, or "" unless each has exactly one.
func followAccount(entries []*entry, e *entry) string {
	var accounts []string
	for _, r := range e.References {
		if parent := parentEntry(entries, r); parent != nil && parent.chosen && len(parent.passwords) > 0 {
			accounts = append(accounts, parent.FullName())
		}
	}
	if len(accounts) != 1 {
		return ""
	}
	return rules.Rule{Follow: rules.Escape(accounts[0]), Accept: rules.All}.String()
}
