package sqlite

import (
	"encoding/binary"

	"github.com/satchel/satchel/internal/model/schema"
)

// sqlCache remembers the SQL for each way of reading or writing a table, so that
// none is built for a row. A table must not be edited once it has been used.
type sqlCache struct {
	sql   map[*schema.Table]map[string]string
	count int
	// key describes the statement that is being looked up.
	key []byte
}

func (s *sqlCache) start(kind byte) { s.key = append(s.key[:0], kind) }

func (s *sqlCache) number(n int) { s.key = binary.AppendUvarint(s.key, uint64(n)) }

func (s *sqlCache) flag(set bool) {
	if set {
		s.number(1)
	} else {
		s.number(0)
	}
}

func (s *sqlCache) numbers(list []int) {
	s.number(len(list))
	for _, n := range list {
		s.number(n)
	}
}

func (s *sqlCache) texts(list []string) {
	s.number(len(list))
	for _, text := range list {
		s.number(len(text))
		s.key = append(s.key, text...)
	}
}

// get returns the SQL that the key describes, from build if it is new.
func (s *sqlCache) get(t *schema.Table, build func() string) string {
	if sql, ok := s.sql[t][string(s.key)]; ok {
		return sql
	}
	if s.sql == nil || s.count >= maxCached {
		s.sql, s.count = map[*schema.Table]map[string]string{}, 0
	}
	if s.sql[t] == nil {
		s.sql[t] = map[string]string{}
	}
	sql := build()
	s.sql[t][string(s.key)] = sql
	s.count++
	return sql
}
