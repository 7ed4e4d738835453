package ledger

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// ErrNotSetUp says that the database has no hub in it.
var ErrNotSetUp = errors.New("this database is not a hub yet; run `satchel hub setup`")

// State is the hub's identity, and how far it has got.
type State struct {
	Format int          `json:"Format"`
	Hub    txfile.HubID `json:"Hub"`
	Secret []byte       `json:"Secret"`
	// Cycle is the number of the last cycle.
	Cycle txfile.Cycle `json:"Cycle"`
	// Horizon is the last cycle whose history is purged.
	Horizon txfile.Cycle `json:"Horizon"`
	// Fingerprint is the schema's fingerprint when capture was last found whole.
	Fingerprint string `json:"Fingerprint"`
	// Rules is a digest of the rules that were installed.
	Rules string `json:"Rules"`
	// Stale names the tables that have changed since the last run of the rules' lists that read them.
	Stale []string `json:"Stale,omitempty"`
	// Registry is the value of RegistryCounter when the lists last ran.
	Registry int64 `json:"Registry"`
	// Frozen has the cycle in which each list was first frozen.
	Frozen map[string]txfile.Cycle `json:"Frozen,omitempty"`
	// Reloaded has the last cycle in which a table's changes were not all known.
	Reloaded map[txfile.TableID]txfile.Cycle `json:"Reloaded,omitempty"`
	// Signed has, by table, the columns in which some value may have a stored signature.
	Signed map[txfile.TableID][]txfile.ColumnID `json:"Signed,omitempty"`
	// Partings has the starts of the hub's latest epochs, oldest first.
	Partings []Parting `json:"Branches,omitempty"`
	// Rewound has the latest lost epochs that went on from an older copy than this history did.
	Rewound []Rewound `json:"Rewound,omitempty"`
	// Covered has the latest lost epochs that went on from a copy of which this history has everything.
	Covered []protocol.Epoch `json:"Covered,omitempty"`
	// SharedIDs are the ids from before the last parting, unless only a node has reported that parting.
	SharedIDs protocol.SharedIDs `json:"SharedIDs,omitempty"`
	// HighestEnded has the highest key of a row that has ended, for each table whose keys may be used again.
	HighestEnded map[txfile.TableID]int64 `json:"HighestEnded,omitempty"`
	// Reused has the keys of those tables that may have gone to a second row, in this history or in a lost one.
	Reused ReusedKeys `json:"Reused,omitempty"`
	// Successor is a later epoch that another hub has begun, if this one knows of any.
	Successor protocol.Epoch `json:"Successor,omitzero"`
	// LastEnded has the node keys that were last ended, for nodes to carry.
	LastEnded LastEnded `json:"LastEnded,omitzero"`
	// Witnessed is the digest of the witness that the hub has last caught up with.
	Witnessed string `json:"Witnessed,omitempty"`

	Clock    Clock    `json:"Clock,omitzero"`
	Bulletin Bulletin `json:"Bulletin,omitzero"`
	// Swept is when the mailbox was last searched for stray segments.
	Swept int64 `json:"Swept,omitempty"`
}

// SameHub reports whether two states are of one hub, at any times.
func (s *State) SameHub(other *State) bool {
	return s.Hub == other.Hub && bytes.Equal(s.Secret, other.Secret)
}

// MarkSigned adds a column to Signed.
func (s *State) MarkSigned(table txfile.TableID, column txfile.ColumnID) {
	if slices.Contains(s.Signed[table], column) {
		return
	}
	if s.Signed == nil {
		s.Signed = map[txfile.TableID][]txfile.ColumnID{}
	}
	s.Signed[table] = append(s.Signed[table], column)
}

// MetaStore holds the hub's State and its installed plan.
type MetaStore struct{ db engine.Ledger }

// State returns the hub's state, or ErrNotSetUp, or ErrOldFormat.
func (s MetaStore) State() (*State, error) {
	state, err := s.StoredState()
	if err != nil {
		return nil, err
	}
	if state.Format < Format {
		return nil, ErrOldFormat
	}
	return state, nil
}

// StoredState returns the state of a hub of this format or an earlier one.
func (s MetaStore) StoredState() (*State, error) {
	installed, err := s.db.Installed()
	if err != nil {
		return nil, err
	}
	if !installed {
		return nil, ErrNotSetUp
	}
	stored, err := queryTexts(s.db, "SELECT data FROM satchel_meta WHERE name = 'state'")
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
	if stored == "" {
		return nil, errors.New("it holds no hub; name a file that `satchel hub backup` wrote")
	}
	s := &State{}
	err := json.Unmarshal([]byte(stored), s)
	if err != nil || s.Format < 1 {
		return nil, errors.New("the hub's table satchel_meta has been emptied or edited; restore the hub from a backup")
	}
	if s.Format > Format {
		return nil, fmt.Errorf("this hub has format %d, and this Satchel reads %d; upgrade Satchel", s.Format, Format)
	}
	return s, nil
}

// SaveState stores the hub's state.
func (s MetaStore) SaveState(state *State) error { return s.save("state", state) }

// Plan returns the installed plan, or nil.
func (s MetaStore) Plan() (*plan.Plan, error) {
	return queryFirst[plan.Plan](s.db, "SELECT data FROM satchel_meta WHERE name = 'plan'")
}

// SavePlan stores the installed plan.
func (s MetaStore) SavePlan(p *plan.Plan) error { return s.save("plan", p) }

func (s MetaStore) save(name string, v any) error {
	const sql = "INSERT INTO satchel_meta (name, data) VALUES (?, ?) " +
		"ON CONFLICT (name) DO UPDATE SET data = excluded.data"
	return s.db.ExecQueued(sql, name, encode(v))
}
