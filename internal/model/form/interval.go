package form

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Lengths in microseconds.
const (
	second = int64(1e6)
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
	// longest leaves room below the 64 bits of an integer for the error of estimating a length.
	longest = 9e18
)

// intervalParts matches an interval as PostgreSQL writes it.
var intervalParts = regexp.MustCompile(`^(?:([-+]?\d+) years? ?)?(?:([-+]?\d+) mons? ?)?(?:([-+]?\d+) days? ?)?` +
	`(?:([-+]?)(\d+):([0-5]\d):([0-5]\d)(?:\.(\d{1,6}))?)?$`)

// parseInterval returns an interval's length in microseconds. That is not exact if it has
// months, which count as 30 days, as they do where PostgreSQL compares intervals.
func parseInterval(text string) (length int64, exact, ok bool) {
	match := intervalParts.FindStringSubmatch(text)
	if match == nil || text == "" {
		return 0, false, false
	}
	sign := int64(1)
	if match[4] == "-" {
		sign = -1
	}
	fraction := (match[8] + "000000")[:6]
	counts := [...]string{match[1], match[2], match[3], match[5], match[6], match[7], fraction}
	units := [...]int64{360 * day, 30 * day, day, sign * hour, sign * minute, sign * second, sign}
	estimate := 0.0
	for i, digits := range counts {
		count, _ := strconv.ParseInt(digits, 10, 64) // 0 for a part that is absent, and the limit for one too large
		length += count * units[i]
		estimate += float64(count) * float64(units[i])
	}
	return length, match[1] == "" && match[2] == "", -longest < estimate && estimate < longest
}

// intervalText writes a length as PostgreSQL does, with as many whole days as it has.
func intervalText(length int64) string {
	days, rest := length/day, length%day
	sign := ""
	if rest < 0 {
		rest = -rest
		sign = "-"
	}
	clock := fmt.Sprintf("%s%02d:%02d:%02d.%06d", sign, rest/hour, rest%hour/minute, rest%minute/second, rest%second)
	parts := []string{strconv.FormatInt(days, 10), "days", trimZeros(clock)}
	if days == 1 {
		parts[1] = "day"
	}
	switch {
	case days == 0:
		parts = parts[2:]
	case rest == 0:
		parts = parts[:2]
	}
	return strings.Join(parts, " ")
}

func (f Form) spellInterval(v any) (spelled any, fits bool) {
	text, isText := v.(string)
	if f.Name == Text {
		return f.readInterval(v), true
	}
	if !isText {
		return v, true
	}
	length, exact, ok := parseInterval(text)
	if !ok || !exact && f.Identifies {
		return v, false
	}
	return length, exact
}

func (f Form) readInterval(v any) any {
	count, counted := f.asNumber(v)
	if length, whole := count.(int64); counted && whole {
		return intervalText(length)
	}
	return v
}
