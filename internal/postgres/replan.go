package postgres

import "time"

// A connection keeps the plans of its statements, triggers and foreign keys until
// their tables are next analysed. One that scans a small table would make filling
// that table cost the square of its rows. So a connection that writes to one
// plans anew: soon at first, and then at growing intervals for as long as it is busy.
const (
	firstReplan = 25 * time.Millisecond
	lastReplan  = time.Second
	plansKey    = "satchel.plans"
)

// plans says when a connection's were made, and for how long they serve.
type plans struct {
	made time.Time
	life time.Duration
}

func (s *session) replan() {
	p, known := s.conn.CustomData()[plansKey].(plans)
	age := time.Since(p.made)
	if age < p.life {
		return
	}
	if p.life = min(2*p.life, lastReplan); age > 2*lastReplan {
		p.life = firstReplan
	}
	if s.conn.CustomData()[plansKey] = (plans{time.Now(), p.life}); known {
		s.queue("DISCARD PLANS")
	}
}
