package sqlite

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var dateFunctions = strings.Fields("date datetime julianday strftime time timediff unixepoch")

// What every version from 3.26 on takes alike.
var (
	commonFormat   = regexp.MustCompile(`^([^%]|%[dfHjJmMsSwWY%])*$`)
	commonModifier = regexp.MustCompile(`(?i)^([-+]?\d+ +(second|minute|hour|day|month|year)s?|[-+]\d\d:\d\d|` +
		`start of (day|month|year)|weekday \d|unixepoch)$`)
	// timeValue has groups for the date, the hour, and the seconds with their fraction.
	timeValue = regexp.MustCompile(`^(-?\d{4}-\d\d-\d\d)?[T\s]*(?:(\d\d):\d\d(?::(\d\d\.\d+))?)?`)
)

// mayMisreadDate reports whether versions may disagree on a call of one of dateFunctions.
func mayMisreadDate(function string, arguments ...any) bool {
	fine := function == "julianday" || function == "timediff" // its result shows milliseconds
	if function == "strftime" {
		format, _ := arguments[0].(string)
		if !commonFormat.MatchString(format) {
			return true
		}
		fine = strings.Contains(format, "%f") || strings.Contains(format, "%J")
		arguments = arguments[1:]
	}
	if function == "timediff" {
		return slices.ContainsFunc(arguments, func(v any) bool { return doubtfulTime(v, false, fine) })
	}
	if len(arguments) == 0 {
		return false
	}
	unix := false
	for _, argument := range arguments[1:] {
		modifier, isText := argument.(string)
		if isText && !commonModifier.MatchString(modifier) {
			return !isNull(arguments[0])
		}
		unix = unix || strings.EqualFold(modifier, "unixepoch")
	}
	return doubtfulTime(arguments[0], unix, fine)
}

// isNull takes an argument of a registered function.
func isNull(v any) bool {
	blob, isBlob := v.([]byte)
	return v == nil || isBlob && blob == nil
}

// doubtfulTime takes a time value. With unix, a number counts seconds, and else days.
func doubtfulTime(v any, unix, fine bool) bool {
	switch v := v.(type) {
	case int64:
		return doubtfulNumber(float64(v), unix, fine)
	case float64:
		return doubtfulNumber(v, unix, fine)
	case []byte:
		return doubtfulTime(string(v), unix, fine)
	case string:
		if number, err := strconv.ParseFloat(strings.TrimSpace(v), 64); err == nil {
			return doubtfulNumber(number, unix, fine)
		}
		parts := timeValue.FindStringSubmatch(v)
		seconds, _ := strconv.ParseFloat(parts[3], 64) // none is 0
		return doubtfulDate(parts[1]) || parts[2] == "24" || doubtfulSeconds(seconds, fine)
	}
	return false
}

// Before the year 400, versions count leap days differently.
const (
	firstSureYear = 400
	firstSureDay  = 1867156.5
	unixEpochDay  = 2440587.5
)

func doubtfulNumber(number float64, unix, fine bool) bool {
	if !unix {
		return 0 <= number && number < firstSureDay
	}
	return unixEpochDay+number/86400 < firstSureDay || doubtfulSeconds(number-math.Floor(number), fine)
}

// doubtfulDate finds a day that its month lacks, which only later versions carry over.
func doubtfulDate(date string) bool {
	parsed, err := time.Parse(time.DateOnly, date)
	return date != "" && (err != nil || parsed.Year() < firstSureYear)
}

// doubtfulSeconds finds a fraction that one version rounds to the next millisecond, and
// another cuts. Unless the result is fine, that matters only at the end of a second.
func doubtfulSeconds(seconds float64, fine bool) bool {
	cut, rounded := int64(seconds*1000), int64(seconds*1000+0.5)
	if fine {
		return cut != rounded
	}
	return cut/1000 != rounded/1000
}
