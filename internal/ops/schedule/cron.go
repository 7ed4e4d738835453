package schedule

import (
	"errors"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// The cron library is shown only readings of the wall clock, written as if they were in UTC.
// This file works out which instant a reading means, so that it decides what daylight saving does.

// parseCron reads five cron fields, or a name such as @daily.
func parseCron(fields []string, zone *time.Location) (Schedule, error) {
	if len(fields) == 5 {
		fields[4] = sundayAsZero(fields[4])
	}
	parsed, err := cron.ParseStandard("TZ=UTC " + strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok || spec.Next(time.Unix(0, 0)).IsZero() {
		return nil, errors.New("that time never comes")
	}
	const allHours = 1<<24 - 1
	if spec.Hour&allHours == allHours || strings.HasPrefix(fields[0], "*") {
		return everyReading{readings: spec, zone: zone}, nil
	}
	return timeOfDay{readings: spec, zone: zone}, nil
}

// sundayAsZero rewrites the weekday 7, which crontabs allow and the library does not.
func sundayAsZero(weekdays string) string {
	days := strings.Split(weekdays, ",")
	for i, day := range days {
		if day == "7" {
			days[i] = "0"
		}
		if from, ok := strings.CutSuffix(day, "-7"); ok {
			days[i] = from + "-6,0"
		}
	}
	return strings.Join(days, ",")
}

// everyReading is due whenever the clock shows one of its readings: twice if the clock
// repeats that reading, and not at all if the clock skips it.
type everyReading struct {
	readings *cron.SpecSchedule
	zone     *time.Location
}

func (e everyReading) Next(after time.Time) time.Time {
	// Each round searches, from just after `from`, the span in which the offset at `at` holds.
	from, at := after, after
	for {
		offset, end := zoneOffset(at, e.zone)
		reading := e.readings.Next(from.Add(offset))
		if reading.IsZero() {
			return reading
		}
		if due := reading.Add(-offset); end.IsZero() || due.Before(end) {
			return due.In(after.Location())
		}
		from, at = end.Add(-time.Nanosecond), end
	}
}

// timeOfDay is due once for each of its readings, when the clock first reaches it.
type timeOfDay struct {
	readings *cron.SpecSchedule
	zone     *time.Location
}

func (d timeOfDay) Next(after time.Time) time.Time {
	offset, _ := zoneOffset(after, d.zone)
	for reading := d.readings.Next(after.Add(offset)); !reading.IsZero(); reading = d.readings.Next(reading) {
		if due := d.firstReached(reading); due.After(after) {
			return due.In(after.Location())
		}
	}
	return time.Time{}
}

// firstReached returns the first instant at which the clock shows reading, or a later time.
func (d timeOfDay) firstReached(reading time.Time) time.Time {
	at := reading.Add(-24 * time.Hour)
	for {
		offset, end := zoneOffset(at, d.zone)
		due := reading.Add(-offset)
		if due.Before(at) {
			return at // the clock has jumped over the reading
		}
		if end.IsZero() || due.Before(end) {
			return due
		}
		at = end
	}
}

// zoneOffset returns a zone's offset at an instant, and a later instant until
// which that offset holds. The later instant is zero if the offset holds for ever.
func zoneOffset(at time.Time, zone *time.Location) (time.Duration, time.Time) {
	at = at.In(zone)
	_, seconds := at.Zone()
	_, end := at.ZoneBounds()
	if !end.IsZero() && !end.After(at) {
		end = at.Add(24 * time.Hour) // ZoneBounds ends a leap year a day early
	}
	return time.Duration(seconds) * time.Second, end
}
