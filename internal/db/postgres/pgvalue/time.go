package pgvalue

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/model/value"
)

// scanner reads a date or a time from left to right, and keeps its first error.
type scanner struct {
	rest string
	err  error
}

func (s *scanner) fail(err error) { s.err = cmp.Or(s.err, err) }

// take consumes one of the characters, if it comes next.
func (s *scanner) take(characters string) bool {
	if s.rest == "" || strings.IndexByte(characters, s.rest[0]) < 0 {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// need is take, and fails if none of the characters comes next.
func (s *scanner) need(characters string) {
	if !s.take(characters) {
		s.fail(errWrongType)
	}
}

func (s *scanner) atDigit() bool { return s.rest != "" && '0' <= s.rest[0] && s.rest[0] <= '9' }

// number reads from fewest to most digits, which must come to no more than limit.
func (s *scanner) number(fewest, most, limit int) (n int) {
	count := 0
	for ; count < most && s.atDigit(); count++ {
		n = n*10 + int(s.rest[0]-'0')
		s.rest = s.rest[1:]
	}
	if count < fewest || n > limit {
		s.fail(errWrongType)
	}
	return n
}

// clock reads H:MM[:SS[.F]] with an optional AM or PM.
func (s *scanner) clock() time.Duration {
	hour := s.number(1, 2, 24)
	s.need(":")
	since := time.Duration(s.number(2, 2, 59)) * time.Minute
	if s.take(":") {
		since += time.Duration(s.number(2, 2, 59)) * time.Second
		if s.take(".,") {
			since += s.fraction()
		}
	}
	s.rest = strings.TrimLeft(s.rest, " ")
	if len(s.rest) >= 2 && 1 <= hour && hour <= 12 {
		switch value.Fold(s.rest[:2]) {
		case "am":
			hour %= 12
			s.rest = s.rest[2:]
		case "pm":
			hour = hour%12 + 12
			s.rest = s.rest[2:]
		}
	}
	since += time.Duration(hour) * time.Hour
	if since > 24*time.Hour {
		s.fail(errWrongType)
	}
	return since
}

// fraction reads the digits of a fraction of a second.
func (s *scanner) fraction() (fraction time.Duration) {
	for unit := time.Second / 10; s.atDigit(); unit /= 10 {
		digit := time.Duration(s.number(1, 1, 9))
		fraction += digit * unit
		if digit != 0 && unit < time.Microsecond {
			s.fail(errRounded)
		}
	}
	return fraction
}

// zone reads the rest of the text as an offset from UTC, which may be absent.
func (s *scanner) zone() (offset time.Duration) {
	s.rest = strings.TrimLeft(s.rest, " ")
	west := strings.HasPrefix(s.rest, "-")
	if s.take("+-") {
		offset = time.Duration(s.number(1, 2, 15)) * time.Hour
		for _, unit := range []time.Duration{time.Minute, time.Second} {
			separated := s.take(":")
			if separated || s.atDigit() {
				offset += time.Duration(s.number(2, 2, 59)) * unit
			}
		}
		if west {
			offset = -offset
		}
	}
	name := value.Fold(strings.TrimLeft(s.rest, " "))
	namesUTC := name == "z" || name == "utc" || name == "gmt"
	if name != "" && (offset != 0 || !namesUTC) {
		s.fail(errWrongType)
	}
	return offset
}

// parseTimestamp returns the time as it is written, and its offset from UTC.
func parseTimestamp(text string) (time.Time, time.Duration, error) {
	text, bc := strings.CutSuffix(text, " BC")
	s := scanner{rest: text}
	year := s.number(4, 7, math.MaxInt32)
	s.need("-/")
	month := time.Month(s.number(1, 2, 12))
	s.need("-/")
	day := s.number(1, 2, 31)
	if year == 0 {
		s.fail(errRange)
	}
	if bc {
		year = 1 - year
	}
	written := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if written.Month() != month {
		s.fail(errWrongType)
	}
	separated := s.take(" Tt")
	if separated && s.atDigit() {
		written = written.Add(s.clock())
	}
	offset := s.zone()
	return written, offset, s.err
}

// The limits of the server's dates and timestamps.
var (
	earliest     = time.Date(-4713, 11, 24, 0, 0, 0, 0, time.UTC)
	timestampEnd = time.Date(294277, 1, 1, 0, 0, 0, 0, time.UTC)
	dateEnd      = time.Date(5874898, 1, 1, 0, 0, 0, 0, time.UTC)
)

const clockLayout = "15:04:05.999999"

func (t *Type) convertTimestamp(text string) (string, error) {
	text = strings.TrimSpace(text)
	if strings.EqualFold(text, "infinity") || strings.EqualFold(text, "-infinity") {
		return value.Fold(text), nil
	}
	at, offset, err := parseTimestamp(text)
	if err != nil {
		return "", err
	}
	end := timestampEnd
	layout := "2006-01-02 " + clockLayout
	if t.Kind == Date {
		end = dateEnd
		layout = time.DateOnly
		offset = 0
		if hour, minute, second := at.Clock(); hour+minute+second+at.Nanosecond() != 0 {
			return "", errRounded
		}
	}
	at = at.Add(-offset)
	if at.Before(earliest) || !at.Before(end) {
		return "", errRange
	}
	if t.rounds(at.Nanosecond()) {
		return "", errRounded
	}
	suffix := ""
	if t.Kind == Instant {
		suffix = "+00:00"
	}
	if at.Year() < 1 {
		return fmt.Sprintf("%04d%s%s BC", 1-at.Year(), at.Format(layout[len("2006"):]), suffix), nil
	}
	return at.Format(layout) + suffix, nil
}

// rounds reports whether the type's precision is too coarse for the fraction of a second.
func (t *Type) rounds(nanoseconds int) bool {
	return len(t.Modifiers) > 0 && nanoseconds%int(math.Pow10(9-t.Modifiers[0])) != 0
}

func (t *Type) convertTime(text string) (string, error) {
	s := scanner{rest: strings.TrimSpace(text)}
	since := s.clock()
	offset := s.zone()
	if offset != 0 || t.rounds(int(since%time.Second)) {
		s.fail(errRounded)
	}
	if since == 24*time.Hour {
		return "24:00:00", s.err
	}
	return time.Time{}.Add(since).Format(clockLayout), s.err
}

var infinities = map[string]int{"-infinity": -1, "infinity": 1}

func compareTimestamps(a, b string) int {
	x, _, xErr := parseTimestamp(a)
	y, _, yErr := parseTimestamp(b)
	if xErr != nil || yErr != nil {
		return cmp.Or(cmp.Compare(infinities[a], infinities[b]), strings.Compare(a, b))
	}
	return x.Compare(y)
}
