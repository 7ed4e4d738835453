package translate

import (
	"encoding/hex"
	"math"
	"regexp"
	"strings"

	"github.com/satchel/satchel/internal/postgres/pgvalue"
)

var (
	// constant allows one cast. A second could read a clock, as in ('now'::text)::date.
	constant = regexp.MustCompile(
		`^\(?([\d.]+|true|false|ARRAY\[]|'([^']|'')*')\)?(::([a-z_ .\d]|"[^"]*"|\([\w,]+\)|\[\])+)?$`)
	now      = regexp.MustCompile(`^(now\(\)|CURRENT_TIMESTAMP|LOCALTIMESTAMP|CURRENT_DATE|(transaction|statement|clock)_timestamp\(\))$`)
	nowInUTC = regexp.MustCompile(`(?i)^(timezone\('utc'::text, (now\(\)|CURRENT_TIMESTAMP)\)|\((now\(\)|CURRENT_TIMESTAMP) AT TIME ZONE 'utc'::text\))$`)
	newUUID  = regexp.MustCompile(`^(\w+\.)?(gen_random_uuid|uuid_generate_v4|uuidv4)\(\)$`)
)

const randomUUID = `(lower(hex(randomblob(4)) || '-' || hex(randomblob(2)) || '-4' || substr(hex(randomblob(2)), 2) || '-' || ` +
	`substr('89ab', 1 + (random() & 3), 1) || substr(hex(randomblob(2)), 2) || '-' || hex(randomblob(6))))`

// IsConstant reports whether a default always gives one value. The server must say
// which, since it does not show the cast to the column's type.
func IsConstant(sql string) bool { return constant.MatchString(sql) }

// Literal returns SQLite's constant for a node's value, if it has one.
func Literal(v any) (string, bool) {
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
		return "CURRENT_DATE", utc
	case now.MatchString(sql) && sql != "CURRENT_DATE":
		return "CURRENT_TIMESTAMP", t.Kind == pgvalue.Instant || t.Kind == pgvalue.Timestamp && utc
	case nowInUTC.MatchString(sql):
		return "CURRENT_TIMESTAMP", t.Kind == pgvalue.Timestamp || t.Kind == pgvalue.Instant && utc
	case newUUID.MatchString(sql):
		return randomUUID, t.Kind == pgvalue.UUID
	}
	return "", false
}
