package postgres

import (
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A connection keeps the plans of its statements, triggers and foreign keys until
// their tables are next analysed. One that scans a small table would make filling
// that table cost the square of its rows. So a connection that writes plans anew
// after lastReplan; and if it writes to a small table, much sooner at first.
const (
	firstReplan = 25 * time.Millisecond
	lastReplan  = time.Second
	// mostPrepared bounds the statements that one connection reuses.
	mostPrepared = 512
)

// statements is what a connection has prepared. They serve one transaction, or those
// that write during one tenure of the hub's lock, in which the schema stands still.
type statements struct {
	tenure int64
	// prepared has each that may be reused: nil after its first use, prepared from its second.
	prepared map[string]*pgconn.StatementDescription
	// names counts those ever prepared, and dropped those that are gone again.
	names, dropped int
	// planned is when plans were last discarded, and life how long they serve for a small table.
	planned time.Time
	life    time.Duration
	// waiters outlasts the statements.
	waiters waiters
}

func statementsOf(conn *pgconn.PgConn) *statements {
	const key = "satchel"
	kept, known := conn.CustomData()[key].(*statements)
	if !known {
		kept = &statements{prepared: map[string]*pgconn.StatementDescription{}, planned: time.Now(), life: firstReplan}
		conn.CustomData()[key] = kept
	}
	return kept
}

// enter drops the statements unless they are of this tenure. 0 is none.
func (s *session) enter(tenure int64) error {
	if tenure == 0 || tenure != s.tenure {
		clear(s.prepared)
		if s.names > s.dropped {
			s.queue("DEALLOCATE ALL")
		}
		s.tenure, s.dropped = tenure, s.names
	}
	if tenure != 0 {
		s.replan(false)
	}
	return s.flush() // nothing may come before a BEGIN in its round trip
}

// replan discards the plans that are due. small says that a small table is to be written.
func (s *session) replan(small bool) {
	age := time.Since(s.planned)
	if age < s.life || age < lastReplan && !small {
		return
	}
	s.life = min(2*s.life, lastReplan)
	if age > 2*lastReplan { // it has been idle
		s.life = firstReplan
	}
	s.planned = time.Now()
	s.queue("DISCARD PLANS")
}

func (s *session) reuse(r *request) (*pgconn.StatementDescription, error) {
	if r.once {
		return nil, nil
	}
	key := append(make([]byte, 0, len(r.sql)+len(r.oids)), r.sql...)
	for _, oid := range r.oids {
		key = append(key, byte(oid)) // enough to tell apart those that are used
	}
	statement, seen := s.prepared[string(key)]
	if !seen && len(s.prepared) < mostPrepared {
		s.prepared[string(key)] = nil
	}
	if !seen || statement != nil {
		return statement, nil
	}
	s.names++
	statement, err := s.prepare(numbered("satchel_", s.names), r.sql, r.oids)
	s.prepared[string(key)] = statement
	return statement, err
}

func (s *session) prepare(name, sql string, oids []uint32) (*pgconn.StatementDescription, error) {
	s.limitParsing()
	if err := s.flush(); err != nil { // a queued savepoint must catch its failure
		return nil, err
	}
	statement, err := s.conn.Prepare(s.ctx, name, sql, oids)
	return statement, s.classify(err)
}
