package translate

import (
	"encoding/hex"
	"math"
	"regexp"
	"strings"

	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/value"
)

// These match defaults as the server writes them.
var (
	// constant allows one cast. A second could read a clock, as in ('now'::text)::date.
	constant = regexp.MustCompile(
		`^\(?([\d.]+|true|false|ARRAY\[]|'([^']|'')*')\)?(::([a-z_ .\d]|"[^"]*"|\([\w,]+\)|\[\])+)?$`)
	now = regexp.MustCompile(
		`^(now\(\)|CURRENT_TIMESTAMP|LOCALTIMESTAMP|CURRENT_DATE|(transaction|statement|clock)_timestamp\(\))$`)
	nowInUTC = regexp.MustCompile(`(?i)^(timezone\('utc'::text, (now\(\)|CURRENT_TIMESTAMP)\)|` +
		`\((now\(\)|CURRENT_TIMESTAMP) AT TIME ZONE 'utc'::text\))$`)
	newUUID = regexp.MustCompile(`^(\w+\.)?(gen_random_uuid|uuid_generate_v4|uuidv4)\(\)$`)
)

// randomUUID is SQLite's SQL for the text of a new UUID of version 4.
const randomUUID = `(lower(hex(randomblob(4)) || '-' || hex(randomblob(2)) || '-4' || ` +
	`substr(hex(randomblob(2)), 2) || '-' || ` +
	`substr('89ab', 1 + (random() & 3), 1) || substr(hex(randomblob(2)), 2) || '-' || hex(randomblob(6))))`

// IsConstant reports whether a default always gives one value. The server must say
// which, since it does not show the cast to the column's type.
func IsConstant(sql string) bool { return constant.MatchString(sql) }

// Constant returns SQLite's constant for a value of the hub's in the form of its type, if it has one.
func Constant(v any, t *pgvalue.Type) (string, bool) {
	spelled, fits := t.Form.ToNode(v, value.None)
	sql, ok := sqliteLiteral(spelled)
	return sql, ok && fits
}

// sqliteLiteral returns SQLite's constant for a node's value, if it has one.
func sqliteLiteral(v any) (string, bool) {
	switch v := v.(type) {
	case string:
		return "'" + strings.ReplaceAll(v, "'", "''") + "'", true
	case []byte:
		return "x'" + hex.EncodeToString(v) + "'", true
	case float64:
		return pgvalue.Format(v), !math.IsInf(v, 0)
	}
	return pgvalue.Format(v), v != nil
}

// Default translates a default that is no constant, for a column of type t. A node's
// clock gives UTC, so the local time and date translate only for a hub whose zone is UTC.
func Default(sql string, t *pgvalue.Type, utc bool) (string, bool) {
	switch {
	case now.MatchString(sql) && t.Kind == pgvalue.Date:
		return todayDefault(t.Form.Name), utc
	case now.MatchString(sql) && sql != "CURRENT_DATE":
		return nowDefault(t.Form.Name), t.Kind == pgvalue.Instant || t.Kind == pgvalue.Timestamp && utc
	case nowInUTC.MatchString(sql):
		return nowDefault(t.Form.Name), t.Kind == pgvalue.Timestamp || t.Kind == pgvalue.Instant && utc
	case newUUID.MatchString(sql):
		return uuidDefault(t.Form.Name), t.Kind == pgvalue.UUID
	}
	return "", false
}

// nowDefault, todayDefault and uuidDefault return the defaults that give such values in a form.
func nowDefault(in form.Name) string {
	switch in {
	case form.ISO:
		return "(strftime('%Y-%m-%dT%H:%M:%f+00:00', 'now'))"
	case form.Milliseconds:
		return "(strftime('%s', 'now') * 1000 + substr(strftime('%f', 'now'), 4))"
	}
	return "CURRENT_TIMESTAMP"
}

func todayDefault(in form.Name) string {
	switch in {
	case form.ISO:
		return "(strftime('%Y-%m-%dT00:00:00.000+00:00', 'now'))"
	case form.Milliseconds:
		return "(strftime('%s', 'now', 'start of day') * 1000)"
	}
	return "CURRENT_DATE"
}

func uuidDefault(in form.Name) string {
	switch in {
	case form.Hex:
		return strings.NewReplacer(" || '-'", "", "'-4'", "'4'").Replace(randomUUID)
	case form.Blob:
		return "(randomblob(16))" // SQL has no way to set the bits of a blob that give its version
	}
	return randomUUID
}
