package form

import (
	"math"
	"strings"
	"time"
)

const (
	// datedDay is the day on which Rails puts a time, and epochDay that of the other forms.
	datedDay = "2000-01-01"
	epochDay = "1970-01-01"

	utcSuffix = "+00:00"
	// The first millisecond of the year 1, and of the year 10000. Frameworks know no others.
	firstMillisecond = -62135596800000
	endMillisecond   = 253402300800000
)

// parseTime reads a value in any form of the family. A time of day is on epochDay.
func (f Form) parseTime(v any) (at time.Time, ok bool) {
	if count, counted := f.asNumber(v); counted {
		return f.fromMilliseconds(count)
	}
	text, _ := v.(string)
	text = strings.TrimSuffix(text, utcSuffix)
	switch {
	case f.Family == Time:
		text = epochDay + " " + withoutDay(text)
	case len(text) == len(time.DateOnly):
		text += " 00:00:00"
	}
	at, err := time.Parse(time.DateTime, strings.Replace(text, "T", " ", 1))
	return at, err == nil && f.canHold(at)
}

// canHold reports whether a column of the family can hold a time without cutting anything off.
func (f Form) canHold(at time.Time) bool {
	switch f.Family {
	case Date:
		return at.Equal(at.Truncate(24 * time.Hour))
	case Time:
		return at.Truncate(24*time.Hour).Unix() == 0 && at.Nanosecond()%1000 == 0
	}
	return at.Nanosecond()%1000 == 0
}

// fromMilliseconds returns the time that a count of milliseconds since 1970 stands for, and whether the family
// holds exactly that time.
func (f Form) fromMilliseconds(count any) (at time.Time, ok bool) {
	milliseconds, _ := count.(float64)
	if whole, isWhole := count.(int64); isWhole {
		milliseconds = float64(whole)
	}
	if milliseconds < firstMillisecond || milliseconds >= endMillisecond {
		return at, false
	}
	whole, fraction := math.Modf(milliseconds)
	at = time.UnixMicro(int64(whole)*1000 + int64(math.Round(fraction*1000))).UTC()
	return at, f.canHold(at) && toMilliseconds(at) == milliseconds
}

func toMilliseconds(at time.Time) float64 {
	return float64(at.UnixMilli()) + float64(at.Nanosecond()%1e6)/1e6
}

// withoutDay takes from a time of day the date that some forms give it.
func withoutDay(text string) string {
	if len(text) > len(datedDay) && (strings.HasPrefix(text, datedDay) || strings.HasPrefix(text, epochDay)) {
		return text[len(datedDay)+1:]
	}
	return text
}

func (f Form) spellTime(v any) (spelled any, fits bool) {
	at, ok := f.parseTime(v)
	if !ok {
		return v, false
	}
	switch f.Name {
	case Milliseconds:
		if at.Nanosecond()%1e6 == 0 {
			return at.UnixMilli(), true
		}
		back, _ := f.fromMilliseconds(toMilliseconds(at))
		if !back.Equal(at) {
			return v, false
		}
		return toMilliseconds(at), true
	case ISO:
		if at.Nanosecond()%1e6 == 0 {
			return at.Format("2006-01-02T15:04:05.000") + utcSuffix, true
		}
		return at.Format("2006-01-02T15:04:05.000000") + utcSuffix, true
	case Padded, Dated:
		return f.spellPadded(at), true
	}
	return f.timeText(at), true
}

// spellPadded spells a time with six digits of a second's fraction, or with none if the fraction is 0.
func (f Form) spellPadded(at time.Time) string {
	layout := "2006-01-02 15:04:05.000000"
	if at.Nanosecond() == 0 {
		layout = time.DateTime
	}
	text := at.Format(layout)
	switch {
	case f.Name == Dated:
		return datedDay + " " + withoutDay(text)
	case f.Family == Time:
		return withoutDay(text)
	}
	return text
}

// timeText returns a time in the hub's spelling.
func (f Form) timeText(at time.Time) string {
	switch f.Family {
	case Date:
		return at.Format(time.DateOnly)
	case Time:
		return at.Format("15:04:05.999999")
	case Instant:
		return at.Format("2006-01-02 15:04:05.999999") + utcSuffix
	}
	return at.Format("2006-01-02 15:04:05.999999")
}

func (f Form) readTime(v any) any {
	if count, counted := f.asNumber(v); counted {
		if at, ok := f.fromMilliseconds(count); ok {
			return f.timeText(at)
		}
	}
	if text, isText := v.(string); isText && f.Family == Time {
		return withoutDay(text)
	}
	return v
}
