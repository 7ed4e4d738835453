// Package ledger is the hub's own tables: whatever must agree with the data, and
// so commits in the same transaction. Its SQL is common to both engines.
package ledger

import (
	"bytes"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// ErrNotSetUp says that the database has no hub in it.
var ErrNotSetUp = errors.New("this database is not a hub yet; run `satchel hub setup`")

// Ledger reads and writes the tables within one transaction.
type Ledger struct {
	Tx engine.Tx
}

// State is the hub's identity, and how far it has got.
type State struct {
	Format int          `json:"Format"`
	Hub    txfile.HubID `json:"Hub"`
	Secret []byte       `json:"Secret"`
	// Cycle is the number of the last one. Horizon is the last whose history is purged.
	Cycle   uint64 `json:"Cycle"`
	Horizon uint64 `json:"Horizon"`
	// Fingerprint is that of the schema, when capture was last found whole.
	Fingerprint string `json:"Fingerprint"`
	// Rules is a digest of the rules that were installed.
	Rules string `json:"Rules"`
	// Stale lists tables that have changed since the lists that read them ran.
	Stale []string `json:"Stale,omitempty"`
	// Registry is the value of that counter when the lists last ran.
	Registry int64 `json:"Registry"`
	// Frozen has the cycle in which each list first was.
	Frozen map[string]uint64 `json:"Frozen,omitempty"`
	// Reloaded has the last cycle in which a table's changes were not all known.
	Reloaded map[txfile.TableID]uint64 `json:"Reloaded,omitempty"`
	// Branches has the starts of its latest epochs, oldest first.
	Branches []Branch `json:"Branches,omitempty"`
	// Rewound has the latest lost epochs of that kind.
	Rewound []Rewound `json:"Rewound,omitempty"`
	// SharedIDs are those from before the last of them, if it is no Hearsay.
	SharedIDs protocol.SharedIDs `json:"SharedIDs,omitempty"`
	// Successor is a later epoch that another hub has begun, if this one knows of any.
	Successor protocol.Epoch `json:"Successor,omitzero"`
	LastEnded LastEnded      `json:"LastEnded,omitzero"`
	// Witnessed is the digest of the witness that it has last caught up with.
	Witnessed string `json:"Witnessed,omitempty"`

	Clock    Clock    `json:"Clock,omitzero"`
	Bulletin Bulletin `json:"Bulletin,omitzero"`
	// Swept is when the mailbox was last searched for stray segments.
	Swept int64 `json:"Swept,omitempty"`
}

// Key returns the key of an incarnation of a node. Since it is derived, a hub
// that is restored from a backup still knows the nodes added after it.
func (s *State) Key(node string, incarnation txfile.Incarnation) txfile.Key {
	return s.derive(fmt.Sprintf("satchel node %08x %s", KeyID(incarnation), node))
}

// TicketSecret returns the secret of a node's ticket.
func (s *State) TicketSecret(node string, id uint32) txfile.Key {
	return s.derive(fmt.Sprintf("satchel ticket %08x %s", id, node))
}

func (s *State) derive(purpose string) txfile.Key {
	key, err := hkdf.Expand(sha256.New, s.Secret, purpose, len(txfile.Key{}))
	if err != nil {
		panic(err) // only a length past 255 hashes fails
	}
	return txfile.Key(key)
}

// KeyID returns the part of an incarnation that selects its key.
func KeyID(incarnation txfile.Incarnation) uint32 { return uint32(incarnation >> 32) }

// Create makes the tables.
func (l Ledger) Create() error {
	if err := l.Tx.Define(tables + revokedTable); err != nil {
		return err
	}
	return drawCalls(l, nil)
}

// State returns the hub's state, or ErrNotSetUp, or ErrOldFormat.
func (l Ledger) State() (*State, error) {
	s, err := l.StoredState()
	if err != nil {
		return nil, err
	}
	if s.Format < Format {
		return nil, ErrOldFormat
	}
	return s, nil
}

// StoredState returns the state of a hub of this format or an earlier one.
func (l Ledger) StoredState() (*State, error) {
	installed, err := l.Tx.Installed()
	if err != nil {
		return nil, err
	}
	if !installed {
		return nil, ErrNotSetUp
	}
	stored, err := l.texts("SELECT data FROM satchel_meta WHERE name = 'state'")
	if err != nil {
		return nil, err
	}
	if len(stored) == 0 {
		return nil, errors.New("the hub's table satchel_meta has been emptied; restore the hub from a backup")
	}
	return DecodeState(stored[0])
}

// DecodeState reads a state as it is stored, of this format or an earlier one.
func DecodeState(stored string) (*State, error) {
	s := &State{}
	switch {
	case stored == "":
		return nil, errors.New("it holds no hub; name a file that `satchel hub backup` wrote")
	case json.Unmarshal([]byte(stored), s) != nil || s.Format < 1:
		return nil, errors.New("the hub's table satchel_meta has been emptied or edited; restore the hub from a backup")
	case s.Format > Format:
		return nil, fmt.Errorf("this hub has format %d, and this Satchel reads %d; upgrade Satchel", s.Format, Format)
	}
	return s, nil
}

// SameHub reports whether two states are of one hub, at any times.
func (s *State) SameHub(other *State) bool {
	return s.Hub == other.Hub && bytes.Equal(s.Secret, other.Secret)
}

// SaveState stores it.
func (l Ledger) SaveState(s *State) error { return l.saveMeta("state", s) }

// Plan returns the one installed, or nil.
func (l Ledger) Plan() (*plan.Plan, error) {
	return first[plan.Plan](l, "SELECT data FROM satchel_meta WHERE name = 'plan'")
}

// SavePlan stores it.
func (l Ledger) SavePlan(p *plan.Plan) error { return l.saveMeta("plan", p) }

func (l Ledger) saveMeta(name string, v any) error {
	return l.Tx.Post("INSERT INTO satchel_meta (name, data) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET data = excluded.data", name, encode(v))
}

// Count adds to a counter, which starts at 0, and returns its new value. The
// counter stays locked until the transaction ends.
func (l Ledger) Count(name string, by int64) (int64, error) {
	return l.integer(`INSERT INTO satchel_counters (name, n) VALUES (?, ?)
		ON CONFLICT (name) DO UPDATE SET n = satchel_counters.n + excluded.n RETURNING n`, name, by)
}

// Counter returns the value of a counter.
func (l Ledger) Counter(name string) (int64, error) {
	return l.integer("SELECT n FROM satchel_counters WHERE name = ?", name)
}

// integer returns the one value of a query, or 0 for NULL or no row.
func (l Ledger) integer(sql string, args ...any) (n int64, err error) {
	err = l.Tx.Query(sql, func(row []any) error {
		n, _ = row[0].(int64)
		return nil
	}, args...)
	return n, err
}

func (l Ledger) texts(sql string, args ...any) (texts []string, err error) {
	err = l.Tx.Query(sql, func(row []any) error {
		texts = append(texts, row[0].(string))
		return nil
	}, args...)
	return texts, err
}

// all decodes the data column that a query gives.
func all[T any](l Ledger, sql string, args ...any) (items []*T, err error) {
	err = l.Tx.Query(sql, func(row []any) error {
		items = append(items, new(T))
		return json.Unmarshal([]byte(row[0].(string)), items[len(items)-1])
	}, args...)
	return items, err
}

func first[T any](l Ledger, sql string, args ...any) (*T, error) {
	items, err := all[T](l, sql, args...)
	if err != nil || len(items) == 0 {
		return nil, err
	}
	return items[0], nil
}

// encode writes JSON, in which any text is fit for any engine.
func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // this package's types always marshal
	}
	return string(data)
}

// inChunks runs a statement whose %s stands for a list of the items.
func inChunks[T any](items []T, sql string, run func(sql string, args []any) error, before ...any) error {
	for len(items) > 0 {
		// A few sizes of list keep the number of statements small.
		size := 1
		for size < len(items) && size < 512 {
			size *= 8
		}
		args := append([]any{}, before...)
		for i := range size {
			args = append(args, items[min(i, len(items)-1)])
		}
		if err := run(fmt.Sprintf(sql, "?"+strings.Repeat(", ?", size-1)), args); err != nil {
			return err
		}
		items = items[min(size, len(items)):]
	}
	return nil
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}
