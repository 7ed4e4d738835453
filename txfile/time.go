package txfile

import (
	"math"
	"slices"
	"time"
)

// A time's layout is 8 × its decimal places + 2 × its zone + its separator.
const (
	timeLayouts = 8 * (maxScale + 1)
	separators  = " T"

	dateLength    = len(time.DateOnly)
	timeLength    = len(time.DateTime)
	secondsPerDay = 24 * 60 * 60
	firstSecond   = -62167219200 // 0000-01-01 00:00:00
	lastSecond    = 253402300799 // 9999-12-31 23:59:59
)

var zones = []string{"", "Z", "+00", "+00:00"}

// parseTime returns formText unless formatTime gives s back. The integer counts
// days, or units of the last decimal place, from 1970.
func parseTime(s string) (form, int64) {
	midnight, ok := parseDate(s)
	if !ok {
		return formText, 0
	}
	if len(s) == dateLength {
		return formDate, midnight / secondsPerDay
	}
	clock, ok := parseClock(s)
	if !ok {
		return formText, 0
	}
	fraction, scale, rest := parseFraction(s[timeLength:])
	zone := slices.Index(zones, rest)
	seconds := midnight + clock
	if zone < 0 || max(seconds, -seconds) >= math.MaxInt64/pow10[scale] {
		return formText, 0
	}
	f := formTime + form(8*scale+2*zone)
	if s[10] == 'T' {
		f++
	}
	return f, seconds*pow10[scale] + fraction
}

// parseDate returns the Unix time of the date that s starts with.
func parseDate(s string) (midnight int64, ok bool) {
	if len(s) < dateLength || s[4] != '-' || s[7] != '-' {
		return 0, false
	}
	year, month, day := parseDigits(s[:4]), parseDigits(s[5:7]), parseDigits(s[8:10])
	if year < 0 || month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	date := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	inMonth := day <= 28 || date.Day() == int(day)
	return date.Unix(), inMonth
}

// parseClock returns the time of day that follows the date in s, in whole seconds.
func parseClock(s string) (seconds int64, ok bool) {
	if len(s) < timeLength || s[10] != ' ' && s[10] != 'T' || s[13] != ':' || s[16] != ':' {
		return 0, false
	}
	hour, minute, second := parseDigits(s[11:13]), parseDigits(s[14:16]), parseDigits(s[17:19])
	inRange := uint64(hour) <= 23 && uint64(minute) <= 59 && uint64(second) <= 59
	return 3600*hour + 60*minute + second, inRange
}

// parseFraction takes a point and up to maxScale digits from the start of s.
func parseFraction(s string) (fraction int64, scale int, rest string) {
	if s == "" || s[0] != '.' {
		return 0, 0, s
	}
	for scale < maxScale && scale+1 < len(s) && s[scale+1]-'0' <= 9 {
		scale++
	}
	if scale == 0 {
		return 0, 0, s
	}
	return parseDigits(s[1 : scale+1]), scale, s[scale+1:]
}

// formatTime reverses parseTime. It returns nil for a year that does not fit four digits.
func formatTime(f form, n int64) Value {
	b := make([]byte, 0, 40)
	if f == formDate {
		if n < firstSecond/secondsPerDay || n > lastSecond/secondsPerDay {
			return nil
		}
		return string(appendDate(b, time.Unix(n*secondsPerDay, 0).UTC()))
	}
	layout := int(f - formTime)
	scale := layout / 8
	seconds, fraction := n/pow10[scale], n%pow10[scale]
	if fraction < 0 {
		seconds--
		fraction += pow10[scale]
	}
	if seconds < firstSecond || seconds > lastSecond {
		return nil
	}
	t := time.Unix(seconds, 0).UTC()
	hour, minute, second := t.Clock()
	b = appendDigits(append(appendDate(b, t), separators[layout%2]), hour, 2)
	b = appendDigits(append(b, ':'), minute, 2)
	b = appendDigits(append(b, ':'), second, 2)
	if scale > 0 {
		b = appendDigits(append(b, '.'), int(fraction), scale)
	}
	return string(append(b, zones[layout/2%4]...))
}

func appendDate(b []byte, t time.Time) []byte {
	year, month, day := t.Date()
	b = append(appendDigits(b, year, 4), '-')
	b = append(appendDigits(b, int(month), 2), '-')
	return appendDigits(b, day, 2)
}
