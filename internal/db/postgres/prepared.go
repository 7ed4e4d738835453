package postgres

import (
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A connection keeps the plans of its statements, triggers and foreign keys until
// their tables are next analysed. A plan that scans a small table would make filling
// that table cost the square of its rows. So a writing connection discards its plans
// after lastReplan. While it writes to a small table, it discards them after firstReplan,
// and doubles that interval each time.
const (
	firstReplan = 25 * time.Millisecond
	lastReplan  = time.Second
	// maxPrepared bounds the statements that one connection reuses.
	maxPrepared = 512
)

// statementCache is what a connection has prepared. Its statements serve one transaction, or all
// those that write in one generation, during which the schema does not change.
type statementCache struct {
	generation int64
	// prepared has each statement that may be reused: nil after its first use, and prepared from its second.
	prepared map[string]*pgconn.StatementDescription
	// named counts the statements ever prepared, and dropped those that have been deallocated.
	named, dropped int
	// plannedAt is when plans were last discarded.
	plannedAt time.Time
	// planLifetime is how long plans serve while a small table is written.
	planLifetime time.Duration
}

func newStatementCache() statementCache {
	return statementCache{
		prepared:     map[string]*pgconn.StatementDescription{},
		plannedAt:    time.Now(),
		planLifetime: firstReplan,
	}
}

// useGeneration drops the prepared statements, unless they are of the given generation.
func (s *session) useGeneration(generation int64) error {
	cache := s.cache
	if generation == noGeneration || generation != cache.generation {
		clear(cache.prepared)
		if cache.named > cache.dropped {
			s.queue("DEALLOCATE ALL")
		}
		cache.generation = generation
		cache.dropped = cache.named
	}
	if generation != noGeneration {
		s.replan(false)
	}
	return s.flush() // nothing may come before a BEGIN in its round trip
}

// replan discards the connection's plans, if that is due.
func (s *session) replan(writesSmallTable bool) {
	cache := s.cache
	age := time.Since(cache.plannedAt)
	if age < cache.planLifetime || age < lastReplan && !writesSmallTable {
		return
	}
	cache.planLifetime = min(2*cache.planLifetime, lastReplan)
	if age > 2*lastReplan { // the connection has been idle
		cache.planLifetime = firstReplan
	}
	cache.plannedAt = time.Now()
	s.queue("DISCARD PLANS")
}

// prepareIfReused returns a statement in its prepared form, or nil if this is its first use.
func (s *session) prepareIfReused(stmt *boundStatement) (*pgconn.StatementDescription, error) {
	if stmt.once {
		return nil, nil
	}
	key := append(make([]byte, 0, len(stmt.sql)+len(stmt.oids)), stmt.sql...)
	for _, oid := range stmt.oids {
		key = append(key, byte(oid)) // enough to tell apart the types that are used
	}
	cache := s.cache
	prepared, seen := cache.prepared[string(key)]
	if !seen && len(cache.prepared) < maxPrepared {
		cache.prepared[string(key)] = nil
	}
	if !seen || prepared != nil {
		return prepared, nil
	}
	cache.named++
	prepared, err := s.prepare(numbered("satchel_", cache.named), stmt.sql, stmt.oids)
	cache.prepared[string(key)] = prepared
	return prepared, err
}

// queueBound keeps a statement with parameters for the next round trip.
func (s *session) queueBound(stmt boundStatement) (err error) {
	stmt.prepared, err = s.prepareIfReused(&stmt)
	if err != nil {
		return err
	}
	s.queued = append(s.queued, stmt)
	return nil
}

func (s *session) prepare(name, sql string, oids []uint32) (*pgconn.StatementDescription, error) {
	s.limitParsing()
	if err := s.flush(); err != nil { // a queued savepoint must catch its failure
		return nil, err
	}
	statement, err := s.conn.Prepare(s.ctx, name, sql, oids)
	return statement, s.classify(err)
}
