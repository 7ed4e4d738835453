package starter

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// These patterns match the plan.Words of a table's name or, if they are called …Column, of a column's name.
var (
	secretTable = plan.Pattern(`(^|_)(oauth\d?|openid|oidc|otp|totp|mfa|webauthn|jwks?|vault)(_|$)|` +
		`(^|_)(token|secret|credential|password|passkey|authenticator|nonce|credit_?card|payment_?method|bank_?account)s?$|` +
		`(access|refresh|social|auth|verification)tokens?$|password_?reset|` +
		`email_?(confirmation|verification)s?$|social_?apps?$|` +
		`(api|access|private|signing|encryption|ssh|auth)_?keys?$|(recovery|backup|auth|verification)_?codes?$`)
	sessionTable  = plan.Pattern(`(^|_)sessions?$`)
	loginSessions = plan.Pattern(`^((django|user|auth|login|web|http|php|ci|spring|woocommerce)_)?sessions?$`)
	sessionColumn = plan.Pattern(`^(payload|data|sess|user_agent|ip_address|` +
		`expires?(_at|_date)?|expiry|session_(key|value))$`)
	bareSessionColumn = plan.Pattern(`^(s?id|(user|account)_id|(created|updated)_at)$`)
	// A table of names and values may hold a secret in any row, which no column's name shows.
	settingsTable = plan.Pattern(`(setting|option|config|configuration|preference|parameter|` +
		`variable|usermeta|sitemeta|cache)s?$`)
	valueColumn = plan.Pattern(`(^|_)(value|val|data)$`)

	accountTable = plan.Pattern(`(^|_)(users?|logins?|admins?|administrators?|moderators?|` +
		`identity|identities|principals?|invitations?)$|^(django_)?auth_|^asp_net_`)
	rightsTable = plan.Pattern(`(^|_)(role|permission|privilege|grant|acl|scope|membership|entitlement)s?(_|$)|` +
		`(^|_)(users?_groups?|groups?_(users?|members?)|capabilities|casbin_rule)$`)
	rightsColumn = plan.Pattern(`^(is_?|has_)?(admin|administrator|super_?admin|super_?user|root|moderator)$|` +
		`^is_?staff$|(^|_)(role|permission|privilege)s?(_ids?|_mask)?$|` +
		`^(scopes|capabilities|(user|access|admin)_level|user_type)$`)
	frameworkTable = plan.Pattern(`^_?(django|prisma|flyway|knex|alembic)_|(^|_)migrations?(_history)?$`)
	journalTable   = plan.Pattern(`^_?(django|schema|data|prisma|knex|drizzle|sqlx|diesel_schema)_migrations` +
		`(_lock)?$|` +
		`^(ar_internal_metadata|flyway_schema_history|alembic_version|databasechangelog(lock)?|sequelize_meta)$|` +
		`^(goose_db_version|_?efmigrations_history|doctrine_migration_versions)$`)
	// journalColumn matches all the columns of a journal that is only called "migrations".
	journalColumn = plan.Pattern(`^(id|name|migration|version|batch|timestamp|run_on|applied_at)$`)
	queueTable    = plan.Pattern(`^((failed|delayed|que|good)_jobs|job_batches)$|` +
		`^(solid_(queue|cache|cable)|good_job|django_q)_`)
	// SQLite does not say which tables are an extension's. These are SpatiaLite's and GeoPackage's.
	extensionTable = plan.Pattern(`^(spatial_ref_sys|spatialite_|gpkg_|sql_statements_log)|(^|_)geometry_columns`)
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

func isJournal(t *schema.Table) bool {
	name := plan.Words(t.Name)
	other := func(c schema.Column) bool { return !journalColumn().MatchString(plan.Words(c.Name)) }
	return journalTable().MatchString(name) || name == "migrations" && !slices.ContainsFunc(t.Columns, other)
}

// holdsSessions reports whether a table has those of logging in, and not, say, those of a conference.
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

// whyPrivate says why a table is sent only to those who name it, or "".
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

// isActionLog reports whether it is the table to which Django's admin adds a row with every save.
func isActionLog(t *schema.Table) bool { return t.Name == "django_admin_log" }

// linksAccountsToGroups reports whether a table does little else than join accounts to something.
func linksAccountsToGroups(t *schema.Table) bool {
	toAccounts := slices.ContainsFunc(t.References, func(r schema.Reference) bool {
		return accountTable().MatchString(plan.Words(r.Table))
	})
	others := 0
	for i, c := range t.Columns {
		refers := slices.ContainsFunc(t.References, func(r schema.Reference) bool { return slices.Contains(r.Columns, i) })
		if !refers && !slices.Contains(t.Key, i) && !strings.HasSuffix(plan.Words(c.Name), "_at") {
			others++
		}
	}
	return toAccounts && len(t.References) > 1 && others == 0
}
