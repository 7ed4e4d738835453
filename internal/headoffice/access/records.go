package access

import (
	"fmt"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Records is what routing reads of the hub's own tables.
type Records interface {
	// Pairs gives the stored audiences of a list as the last cycle froze it: of
	// these values, or with nil, of all.
	Pairs(list string, values []value.Key, each func(value.Key, []byte)) error
	// CountPairs counts the values of a list, up to a limit.
	CountPairs(list string, limit int) (int64, error)
	// Losses gives the access to a row, or to a value of a list, that ended after
	// a cycle.
	Losses(subject Subject, key value.Key, after txfile.Cycle, each func(nodes []byte, rights Rights)) error
	// LogIsUnmarked reports whether the log may have entries of format 1, which do not say
	// whether a key was chosen or moved.
	LogIsUnmarked() (bool, error)
}

// Pairing is a value of a list whose nodes have changed.
type Pairing struct {
	Value       value.Key
	Before, Now *Audience
}

// Rights are what a rule lets its nodes do.
type Rights = rules.Accept

// Subject is a table or a list, in a record of lost access.
type Subject string

// TableSubject returns the subject of a table.
func TableSubject(id txfile.TableID) Subject { return Subject(fmt.Sprint(id)) }

// ListSubject returns the subject of a list.
func ListSubject(id string) Subject { return Subject("list " + id) }

// ArrivalSubject is the subject under which a cycle records the nodes that a row of a table has reached, where
// they are more than the row's history names.
func ArrivalSubject(id txfile.TableID) Subject { return "arrival " + TableSubject(id) }

// ReloadSubject is the subject under which a cycle records, with no key, that it sent a table anew. That cycle
// does not know who held the table's rows before.
func ReloadSubject(id txfile.TableID) Subject { return "reload " + TableSubject(id) }
