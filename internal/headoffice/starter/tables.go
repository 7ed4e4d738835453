package starter

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/system/lazyregexp"
	"github.com/satchel/satchel/txfile"
)

// These patterns match the plan.Words of a table's name or, if they are called …Column, of a column's name.
var (
	secretTable = lazyregexp.New(
		`(^|_)(oauth\d?|openid|oidc|otp|totp|mfa|webauthn|jwks?|vault)(_|$)`,
		`(^|_)(token|secret|credential|password|passkey|authenticator|nonce|credit_?card|`+
			`payment_?method|bank_?account)s?$`,
		`(access|refresh|social|auth|verification)tokens?$`,
		`password_?reset`,
		`email_?(confirmation|verification)s?$`,
		`social_?apps?$`,
		`(api|access|private|signing|encryption|ssh|auth)_?keys?$`,
		`(recovery|backup|auth|verification)_?codes?$`,
	)
	sessionTable  = lazyregexp.New(`(^|_)sessions?$`)
	loginSessions = lazyregexp.New(`^((django|user|auth|login|web|http|php|ci|spring|woocommerce)_)?sessions?$`)
	sessionColumn = lazyregexp.New(
		`^(payload|data|sess|user_agent|ip_address|expires?(_at|_date)?|expiry|session_(key|value))$`,
	)
	bareSessionColumn = lazyregexp.New(`^(s?id|(user|account)_id|(created|updated)_at)$`)
	// A table of names and values may hold a secret in any row, which no column's name shows.
	settingsTable = lazyregexp.New(
		`(setting|option|config|configuration|preference|parameter|variable|usermeta|sitemeta|cache)s?$`,
	)
	valueColumn = lazyregexp.New(`(^|_)(value|val|data)$`)

	accountTable = lazyregexp.New(
		`(^|_)(users?|logins?|admins?|administrators?|moderators?|identity|identities|principals?|invitations?)$`,
		`^(django_)?auth_`,
		`^asp_net_`,
	)
	rightsTable = lazyregexp.New(
		`(^|_)(role|permission|privilege|grant|acl|scope|membership|entitlement)s?(_|$)`,
		`(^|_)(users?_groups?|groups?_(users?|members?)|capabilities|casbin_rule)$`,
	)
	rightsColumn = lazyregexp.New(
		`^(is_?|has_)?(admin|administrator|super_?admin|super_?user|root|moderator)$`,
		`^is_?staff$`,
		`(^|_)(role|permission|privilege)s?(_ids?|_mask)?$`,
		`^(scopes|capabilities|(user|access|admin)_level|user_type)$`,
	)
	frameworkTable = lazyregexp.New(`^_?(django|prisma|flyway|knex|alembic)_|(^|_)migrations?(_history)?$`)
	journalTable   = lazyregexp.New(
		`^_?(django|schema|data|prisma|knex|drizzle|sqlx|diesel_schema)_migrations(_lock)?$`,
		`^(ar_internal_metadata|flyway_schema_history|alembic_version|databasechangelog(lock)?|sequelize_meta)$`,
		`^(goose_db_version|_?efmigrations_history|doctrine_migration_versions)$`,
	)
	// journalColumn matches all the columns of a journal that is only called "migrations".
	journalColumn = lazyregexp.New(`^(id|name|migration|version|batch|timestamp|run_on|applied_at)$`)
	queueTable    = lazyregexp.New(
		`^((failed|delayed|que|good)_jobs|job_batches)$`,
		`^(solid_(queue|cache|cable)|good_job|django_q)_`,
	)
	// SQLite does not say which tables are an extension's. These are SpatiaLite's and GeoPackage's.
	extensionTable = lazyregexp.New(
		`^(spatial_ref_sys|spatialite_|gpkg_|sql_statements_log)`,
		`(^|_)geometry_columns`,
	)
)

func hasColumn(t *schema.Table, pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return pattern.MatchString(plan.Words(c.Name)) })
}

func hasCredential(t *schema.Table) bool {
	return slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return plan.SecretIn(c) == plan.Credential })
}

// whyLocal says why every site should keep its own rows of a table, or "".
func whyLocal(t *schema.Table) string {
	switch {
	case t.Extension != "":
		return ""
	case isJournal(t):
		return "each site records its own migrations"
	case holdsSessions(t):
		return "each site keeps its own sessions"
	case queueTable().MatchString(plan.Words(t.Name)):
		return "a job runs only at the site that queued it"
	}
	return ""
}

// isJournal reports whether a table seems to record which migrations have run.
func isJournal(t *schema.Table) bool {
	name := plan.Words(t.Name)
	other := func(c schema.Column) bool { return !journalColumn().MatchString(plan.Words(c.Name)) }
	return journalTable().MatchString(name) || name == "migrations" && !slices.ContainsFunc(t.Columns, other)
}

// holdsSessions reports whether a table has the sessions of logging in, and not, say, those of a conference.
func holdsSessions(t *schema.Table) bool {
	name := plan.Words(t.Name)
	if !sessionTable().MatchString(name) {
		return false
	}
	if hasCredential(t) || hasColumn(t, sessionColumn()) {
		return true
	}
	other := func(c schema.Column) bool { return !bareSessionColumn().MatchString(plan.Words(c.Name)) }
	return loginSessions().MatchString(name) && !slices.ContainsFunc(t.Columns, other)
}

// whyPrivate says why a table is sent only if the command names it, or returns "".
func whyPrivate(t *schema.Table) string {
	name := plan.Words(t.Name)
	switch {
	case t.Extension != "":
		return "it belongs to the extension " + t.Extension
	case extensionTable().MatchString(name):
		return "it looks like an extension's own"
	case secretTable().MatchString(name), loginSessions().MatchString(name):
		return "its rows look like secrets"
	case settingsTable().MatchString(name) && hasColumn(t, valueColumn()):
		return "it looks like settings, any of which may be a secret"
	}
	return ""
}

// whyReadOnly says why nodes should not write to a table, or "".
func whyReadOnly(t *schema.Table) string {
	name := plan.Words(t.Name)
	lack := cmp.Or(t.Unwritable[txfile.Insert], t.Unwritable[txfile.Update], t.Unwritable[txfile.Delete])
	switch {
	case lack != "":
		return lack
	case isActionLog(t):
		return ""
	case whyPrivate(t) != "":
		return whyPrivate(t)
	case rightsTable().MatchString(name), hasColumn(t, rightsColumn()), linksAccountsToGroups(t):
		return "it seems to say who may do what"
	case accountTable().MatchString(name), hasCredential(t):
		return "it seems to hold accounts or credentials"
	case frameworkTable().MatchString(name):
		return "it looks like a framework's own"
	}
	return ""
}

// isActionLog reports whether t is the table to which Django's admin adds a row with every save.
func isActionLog(t *schema.Table) bool { return t.Name == "django_admin_log" }

// linksAccountsToGroups reports whether a table does little else than join accounts to something.
func linksAccountsToGroups(t *schema.Table) bool {
	toAccounts := slices.ContainsFunc(t.References, func(r schema.Reference) bool {
		return accountTable().MatchString(plan.Words(r.Table))
	})
	others := 0
	for i, c := range t.Columns {
		if !isInForeignKey(t, i) && !slices.Contains(t.Key, i) && !strings.HasSuffix(plan.Words(c.Name), "_at") {
			others++
		}
	}
	return toAccounts && len(t.References) > 1 && others == 0
}

// whyLeftOut says why a table cannot be sent, and the remedy; or returns "".
func whyLeftOut(t *schema.Table) string {
	key := keyOf(t)
	switch {
	case t.Unusable != "":
		return t.Unusable
	case t.Name == "" || !utf8.ValidString(t.Name):
		return "this file cannot spell its name; rename the table"
	case len(key) == 0:
		return "it has no primary key; give it one, or list it with `key: [COLUMN, …]`, the columns that identify a row"
	}
	for _, c := range key {
		if reason := whyWithheld(t, c); reason != "" && whyLocal(t) == "" {
			return "its key is " + t.Columns[c].Name + " (" + reason + "); " +
				"list it with another `key`, or with that column in `columns` if nodes may have it"
		}
	}
	return ""
}

// keyOf returns the primary key, or else unique columns that are never NULL, or else the pair of a join table.
func keyOf(t *schema.Table) []int {
	if len(t.Key) > 0 {
		return t.Key
	}
	for _, index := range t.Indexes {
		var key []int
		for _, term := range index.Terms {
			c := t.Column(term.Column)
			if c >= 0 && canBeInKey(t, c) && term.Collation == t.Columns[c].Collation && !slices.Contains(key, c) {
				key = append(key, c)
			}
		}
		if index.Unique && index.Where == "" && len(key) == len(index.Terms) {
			return key
		}
	}
	if isJoinTable(t) {
		return []int{0, 1}
	}
	return nil
}

// canBeInKey reports whether a column always has a value that nodes can get and write.
func canBeInKey(t *schema.Table, column int) bool {
	return t.Columns[column].NotNull && !t.Columns[column].Generated && whyWithheld(t, column) == ""
}

// isJoinTable reports whether a table has only the keys of two others, as Rails makes one.
func isJoinTable(t *schema.Table) bool {
	other := func(c schema.Column) bool {
		return !strings.HasSuffix(c.Name, "_id") || c.Generated || whyWithheldItself(c) != ""
	}
	return len(t.Columns) == 2 && !slices.ContainsFunc(t.Columns, other)
}
