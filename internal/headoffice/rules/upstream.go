package rules

import (
	"strings"
	"time"

	"github.com/satchel/satchel/internal/ops/schedule"
)

// Upstream says when and how `hub serve` at a branch syncs with the hub above. The zero value stays on the line.
type Upstream struct {
	// At most one of Off, Interval and Cron is set.
	Off      bool
	Interval time.Duration
	Cron     string
	// Via, CA, Cert and Key are as the flags of `satchel sync`.
	Via, CA, Cert, Key string
}

// readUpstream reads `upstream`, which is the value of its `when`, or a map.
func (r *reader) readUpstream(e entry) (u Upstream) {
	if e.Value.kind != mapping {
		r.readWhen(&u, e)
		return u
	}
	r.readKeys(e, keyReaders{
		"when": func(e entry) { r.readWhen(&u, e) },
		"via":  func(e entry) { u.Via = r.readLocation(e, "a folder", "https", "http") },
		"ca":   func(e entry) { u.CA = r.absolutePath(r.readText(e)) },
		"cert": func(e entry) { u.Cert = r.absolutePath(r.readText(e)) },
		"key":  func(e entry) { u.Key = r.absolutePath(r.readText(e)) },
	})
	return u
}

func (r *reader) readWhen(u *Upstream, e entry) {
	text := r.readText(e)
	interval, isInterval := ParseDuration(text)
	switch {
	case text == "" || strings.EqualFold(text, "live"):
	case strings.EqualFold(text, "off"):
		u.Off = true
	case isInterval && interval >= time.Second:
		u.Interval = interval
	default:
		u.Cron = text
		if _, err := schedule.Parse(text); err != nil {
			r.faults.Add(e.Line, "upstream cannot be %q; write live, off, an interval of a second or more "+
				`such as 15m, or a cron expression in quotes, such as "30 2 * * *"`, text)
		}
	}
}
