// Package schedule runs a job by a cron expression, or soon after it is kicked.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // TZ= must work on Windows, and in bare containers

	"github.com/robfig/cron/v3"
)

// Schedule says when a job is due.
type Schedule interface {
	// Next returns the first due time later than after; zero if there is none.
	Next(after time.Time) time.Time
}

// Parse reads five cron fields, a name such as @daily, or "@every 90s", with an
// optional "TZ=Europe/Paris " in front. The default zone is the machine's.
//
// A time of day is due once, whatever daylight saving does: at the jump if the
// clock skips it, and the first time if the clock repeats it. A schedule for
// every hour, or whose minutes start with *, follows the clock as it runs.
func Parse(expr string) (Schedule, error) {
	s, err := parse(strings.Fields(expr))
	if err != nil {
		return nil, fmt.Errorf(`schedule %q: %w; write minute, hour, day, month and weekday, as in "30 6 * * mon-fri", or "@every 15m"`, expr, err)
	}
	return s, nil
}

func parse(fields []string) (Schedule, error) {
	zone := time.Local
	if len(fields) > 0 {
		if name, ok := strings.CutPrefix(strings.TrimPrefix(fields[0], "CRON_"), "TZ="); ok {
			var err error
			zone, err = time.LoadLocation(name)
			if err != nil {
				return nil, err
			}
			fields = fields[1:]
		}
	}
	switch {
	case len(fields) == 0:
		return nil, errors.New("it names no time")
	case strings.Contains(fields[0], "="):
		return nil, errors.New("only one TZ= may stand before the fields")
	case len(fields) == 2 && fields[0] == "@every":
		period, err := time.ParseDuration(fields[1])
		if err == nil && period < time.Second {
			err = errors.New("the shortest period is 1s")
		}
		return every(period), err
	case len(fields) == 5:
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
		return running{spec, zone}, nil
	}
	return timeOfDay{spec, zone}, nil
}

// sundayAsZero rewrites the weekday 7, which crontabs allow and the library does not.
func sundayAsZero(weekdays string) string {
	days := strings.Split(weekdays, ",")
	for i, day := range days {
		if day == "7" {
			days[i] = "0"
		} else if from, ok := strings.CutSuffix(day, "-7"); ok {
			days[i] = from + "-6,0"
		}
	}
	return strings.Join(days, ",")
}

// every is due at multiples of its period, so that a restart does not shift it.
type every time.Duration

func (e every) Next(after time.Time) time.Time {
	return after.Truncate(time.Duration(e)).Add(time.Duration(e))
}

// running and timeOfDay show the library only readings of the clock, as if in
// UTC, and themselves work out which instant a reading means.
type running struct {
	readings *cron.SpecSchedule
	zone     *time.Location
}

func (r running) Next(after time.Time) time.Time {
	for from, at := after, after; ; {
		offset, end := stretch(at, r.zone)
		reading := r.readings.Next(from.Add(offset))
		if reading.IsZero() {
			return reading
		}
		if due := reading.Add(-offset); end.IsZero() || due.Before(end) {
			return due.In(after.Location())
		}
		from, at = end.Add(-time.Nanosecond), end
	}
}

type timeOfDay running

func (d timeOfDay) Next(after time.Time) time.Time {
	offset, _ := stretch(after, d.zone)
	for reading := d.readings.Next(after.Add(offset)); !reading.IsZero(); reading = d.readings.Next(reading) {
		if due := d.reached(reading); due.After(after) {
			return due.In(after.Location())
		}
	}
	return time.Time{}
}

// reached returns the first instant at which the clock shows reading, or more.
func (d timeOfDay) reached(reading time.Time) time.Time {
	for at := reading.Add(-24 * time.Hour); ; {
		offset, end := stretch(at, d.zone)
		due := reading.Add(-offset)
		if due.Before(at) {
			return at
		}
		if end.IsZero() || due.Before(end) {
			return due
		}
		at = end
	}
}

// stretch returns a zone's offset at an instant, and a later instant until
// which it holds; zero for ever.
func stretch(at time.Time, zone *time.Location) (time.Duration, time.Time) {
	at = at.In(zone)
	_, seconds := at.Zone()
	_, end := at.ZoneBounds()
	if !end.IsZero() && !end.After(at) {
		end = at.Add(24 * time.Hour) // ZoneBounds ends a leap year a day early
	}
	return time.Duration(seconds) * time.Second, end
}
