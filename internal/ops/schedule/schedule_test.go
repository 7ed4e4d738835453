package schedule

import (
	"strings"
	"testing"
	"time"
)

func mustParse(t *testing.T, expr string) Schedule {
	t.Helper()
	s, err := Parse(expr)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestNext(t *testing.T) {
	const york = "TZ=America/New_York "
	for _, c := range []struct{ name, expr, after, want string }{
		{"skipped time", york + "30 2 * * *", "2026-03-07T08:00:00Z", "03-08 07:00, 03-09 06:30"},
		{"two skipped times", york + "0,30 2 * * *", "2026-03-07T08:00:00Z", "03-08 07:00, 03-09 06:00"},
		{"repeated time", york + "30 1 * * *", "2026-11-01T00:00:00Z", "11-01 05:30, 11-02 06:30"},
		{"from the repeated hour", york + "30 1 * * *", "2026-11-01T06:10:00Z", "11-02 06:30"},
		{"minutes in autumn", york + "*/30 * * * *", "2026-11-01T05:00:00Z",
			"11-01 05:30, 11-01 06:00, 11-01 06:30, 11-01 07:00"},
		{"minutes in spring", york + "*/30 * * * *", "2026-03-08T06:00:00Z", "03-08 06:30, 03-08 07:00, 03-08 07:30"},
		{"hourly in autumn", york + "@hourly", "2026-11-01T04:30:00Z", "11-01 05:00, 11-01 06:00, 11-01 07:00"},
		{"skipped midnight", "CRON_TZ=America/Santiago @daily", "2026-09-05T12:00:00Z", "09-06 04:00, 09-07 03:00"},
		{"half-hour jump", "TZ=Australia/Lord_Howe 15 2 * * *", "2026-10-03T00:00:00Z", "10-03 15:30, 10-04 15:15"},
		{"end of a leap year", york + "0 12 * * *", "2040-12-30T18:00:00Z", "12-31 17:00, 01-01 17:00"},
		{"leap day", "TZ=UTC 0 0 29 2 *", "2026-01-01T00:00:00Z", "02-29 00:00"},
		{"Sunday as 7", " TZ=UTC\t0 9 * * 6-7\n", "2026-01-01T00:00:00Z", "01-03 09:00, 01-04 09:00, 01-10 09:00"},
		{"every", "@every 20m", "2026-01-01T00:05:00Z", "01-01 00:20, 01-01 00:40"},
	} {
		s := mustParse(t, c.expr)
		at, err := time.Parse(time.RFC3339, c.after)
		var got []string
		for range strings.SplitSeq(c.want, ",") {
			at = s.Next(at)
			got = append(got, at.UTC().Format("01-02 15:04"))
		}
		if err != nil || strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %s (%v)", c.name, got, c.want, err)
		}
	}
}

func TestBadExpressions(t *testing.T) {
	for expr, want := range map[string]string{
		"": "no time", "TZ=UTC": "no time", "TZ=UTC TZ=UTC": "only one", "TZ=Mars/Base @daily": "unknown time zone",
		"0 0 30 2 *": "never", "* * * *": "5 fields", "61 * * * *": "above maximum", "*/0 * * * *": "positive",
		"@every 0s": "shortest", "@every soon": "invalid duration", "@often": "unrecognized",
	} {
		if _, err := Parse(expr); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", expr, err, want)
		}
	}
}
