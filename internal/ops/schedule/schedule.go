// Package schedule runs a job by a cron expression, or soon after it is kicked.
// Parse, in schedule.go, reads an expression; Run, in run.go, runs the job; cron.go deals with daylight saving.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // TZ= must work on Windows, and in bare containers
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
		return nil, fmt.Errorf(`schedule %q: %w; write minute, hour, day, month and weekday, `+
			`as in "30 6 * * mon-fri", or "@every 15m"`, expr, err)
	}
	return s, nil
}

func parse(fields []string) (Schedule, error) {
	zone, fields, err := cutZone(fields)
	if err != nil {
		return nil, err
	}
	switch {
	case len(fields) == 0:
		return nil, errors.New("it names no time")
	case strings.Contains(fields[0], "="):
		return nil, errors.New("only one TZ= may stand before the fields")
	case len(fields) == 2 && fields[0] == "@every":
		return parseEvery(fields[1])
	}
	return parseCron(fields, zone)
}

// cutZone takes a leading TZ= or CRON_TZ= off the fields. Without one, the zone is the machine's.
func cutZone(fields []string) (zone *time.Location, rest []string, err error) {
	if len(fields) == 0 {
		return time.Local, fields, nil
	}
	name, found := strings.CutPrefix(strings.TrimPrefix(fields[0], "CRON_"), "TZ=")
	if !found {
		return time.Local, fields, nil
	}
	zone, err = time.LoadLocation(name)
	return zone, fields[1:], err
}

func parseEvery(text string) (Schedule, error) {
	period, err := time.ParseDuration(text)
	if err != nil {
		return nil, err
	}
	if period < time.Second {
		return nil, errors.New("the shortest period is 1s")
	}
	return every(period), nil
}

// every is due at multiples of its period, so that a restart does not shift it.
type every time.Duration

func (e every) Next(after time.Time) time.Time {
	return after.Truncate(time.Duration(e)).Add(time.Duration(e))
}
