package translate

import (
	"math"
	"regexp"
	"strings"

	"github.com/satchel/satchel/internal/postgres/pgvalue"
)

var (
	// constant has a group for a number or a truth value, one for a string, and one for the casts.
	constant = regexp.MustCompile(`^\(*(?:([\d.]+|true|false)|'((?:[^']|'')*)')((?:\)*::(?:[a-z_ .\d]|"[^"]*"|\([\d,]+\)|\[\])+)*)$`)
	now      = regexp.MustCompile(`^(now\(\)|CURRENT_TIMESTAMP|LOCALTIMESTAMP|CURRENT_DATE|(transaction|statement|clock)_timestamp\(\))$`)
	nowInUTC = regexp.MustCompile(`(?i)^(timezone\('utc'::text, (now\(\)|CURRENT_TIMESTAMP)\)|\((now\(\)|CURRENT_TIMESTAMP) AT TIME ZONE 'utc'::text\))$`)
	newUUID  = regexp.MustCompile(`^(\w+\.)?(gen_random_uuid|uuid_generate_v4|uuidv4)\(\)$`)
)

const randomUUID = `(lower(hex(randomblob(4)) || '-' || hex(randomblob(2)) || '-4' || substr(hex(randomblob(2)), 2) || '-' || ` +
	`substr('89ab', 1 + (random() & 3), 1) || substr(hex(randomblob(2)), 2) || '-' || hex(randomblob(6))))`

// Default translates the default of a column of type t. A node's clock gives
// UTC, so the local time and date translate only for a hub whose zone is UTC.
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
	match := constant.FindStringSubmatch(sql)
	if match == nil || strings.Count(match[3], "::") > 1 { // the second cast may change it
		return "", false
	}
	spelling := match[1] + strings.ReplaceAll(match[2], "''", "'")
	var v any = spelling
	switch t.Kind {
	case pgvalue.Bytes:
		digits, ok := strings.CutPrefix(spelling, `\x`)
		return "x'" + digits + "'", ok
	case pgvalue.Array, pgvalue.Opaque: // the server has spelled it
	default:
		var err error
		if v, err = t.Canonical(v, nil); err != nil {
			return "", false
		}
	}
	if s, ok := v.(string); ok {
		return "'" + strings.ReplaceAll(s, "'", "''") + "'", true
	}
	f, _ := v.(float64)
	return pgvalue.Format(v), !math.IsInf(f, 0)
}
