package ledger

import (
	"encoding/json"
	"iter"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Reject is a rejects.Reject with what the hub needs to try it again.
type Reject struct {
	rejects.Reject
	Writer depend.Writer `json:"Writer"`
	// Tags is the Digest of the transaction, and Relayed its Origin.
	Tags    uint32         `json:"Tags,omitempty"`
	Relayed *txfile.Origin `json:"Relayed,omitempty"`
	// Until is the cycle that first told the node of the reject, or 0.
	Until txfile.Cycle `json:"-"`
	// Dropped numbers the changes that its correction left out.
	Dropped []int `json:"Dropped,omitempty"`
	// NewKeys has, by the number of a change, the key that its row got when it was applied, where that is another.
	NewKeys map[int][]rejects.Literal `json:"NewKeys,omitempty"`
	// Approval names what approving its cause sets aside, where that can be approved.
	Approval string `json:"Approval,omitempty"`
	// Approved has the causes that an operator set aside before the present cause was found.
	Approved []string `json:"Approved,omitempty"`
	// Adopted is set if the reject holds rows of an adopted database that have the keys of the hub's rows.
	Adopted bool `json:"Adopted,omitempty"`
	// Oversized is set if NULL stands in the changes for values that were too large to send.
	Oversized bool `json:"Oversized,omitempty"`
	// Stranded is the digest of the transaction, if it was kept from a file whose turn did not come.
	Stranded *Digest `json:"Stranded,omitempty"`
	// Apart is set if the node's later work never built on the reject.
	Apart bool `json:"Apart,omitempty"`
	// Recalled is set if the transaction was a reject in a past that the hub has lost.
	Recalled bool `json:"Recalled,omitempty"`
	// WasApplied is set if the transaction was applied in that past.
	WasApplied bool `json:"WasApplied,omitempty"`
	// OutdatedBy is the first epoch to begin after WasApplied was set.
	OutdatedBy protocol.Epoch `json:"OutdatedBy,omitzero"`
	// Corrected is the correction that the reject had in that past, if it is known.
	Corrected *rejects.Correction `json:"Corrected,omitempty"`
	// Salvaged is set if the reject is copied from an old hub, before its node has sent it again.
	Salvaged bool `json:"Salvaged,omitempty"`
	// Restores is the kind of the change, if the reject is a Survivor's.
	Restores txfile.Op `json:"Restores,omitempty"`
	// NeedsApproval is set if a plain retry needs approval.
	NeedsApproval bool `json:"Doubtful,omitempty"`
	// Names has the names of the reject's tables and columns that the hub had lost.
	Names *protocol.Names `json:"Names,omitempty"`
	// WrittenUnder is the schema whose ids the changes have, if the hub above a branch has since changed the ids.
	WrittenUnder *protocol.Names `json:"WrittenUnder,omitempty"`
	// Scope is what a node has set aside, if Site is the node.
	Scope []protocol.Reload `json:"Scope,omitempty"`
	// SplitAt is the shortest pause at which the reject would be split.
	SplitAt txfile.Pause `json:"SplitAt,omitempty"`
	// Splitting is set while the reject is being split.
	Splitting *Splitting `json:"Splitting,omitempty"`
	// WasSplit is set if the reject was split in a past that the hub has lost.
	WasSplit bool `json:"WasSplit,omitempty"`
	// PastParts has the parts that were rejects in that past.
	PastParts []protocol.PastPart `json:"PastParts,omitempty"`
	// Weight estimates the memory that reading the reject takes. It is 0 once the reject is closed.
	Weight int64 `json:"Weight,omitempty"`

	// pages is shared by the rejects that were read together. It is nil for a new reject.
	pages *changePages
}

// Mark returns the reject's place in its node's history.
func (r *Reject) Mark() depend.Mark {
	return depend.Mark{Incarnation: r.Writer.Incarnation, Tx: r.Writer.Tx, Until: r.Until, Recalled: r.Recalled}
}

// Changes gives a transaction's changes, block by block. It can be read more than once.
type Changes = iter.Seq2[[]txfile.Change, error]

// RejectStore holds the rejects and their changes.
type RejectStore struct{ db engine.Ledger }

func (s RejectStore) counters() CounterStore { return CounterStore(s) }

func (s RejectStore) incarnations() IncarnationStore { return IncarnationStore(s) }

func (s RejectStore) nodes() NodeStore { return NodeStore(s) }

// Add gives a reject its id, and stores it with its changes, which are
// never altered.
func (s RejectStore) Add(r *Reject, ids *RejectIDs, changes Changes) (err error) {
	r.ID, err = ids.next(s.counters())
	if err != nil {
		return err
	}
	r.Origin = protocol.PathOf(r.Node, r.Relayed)
	r.Weight = int64(rejectWeight + len(encode(r)))
	encoder := txfile.NewEncoder(&partWriter{db: s.db, reject: r.ID})
	found := pauses{}
	err = txfile.Each(changes, func(c txfile.Change) error {
		r.countPause(found, c)
		r.Changes++
		r.Weight += int64(changeWeight + value.Size(c.Key) + value.Size(c.Old) + value.Size(c.New))
		return encoder.Write(c)
	})
	if err != nil {
		return err
	}
	if err := encoder.Flush(); err != nil {
		return err
	}
	r.findParts(found)
	if ids.added == nil {
		ids.added = map[string]int64{}
	}
	ids.added[weightCounter(r.Node, r.Writer.Incarnation)] += r.Weight
	const sql = "INSERT INTO satchel_rejects (id, node, state, kind, created, cycle, data) VALUES (?, ?, ?, ?, ?, ?, ?)"
	return s.db.ExecQueued(sql, r.ID, r.Node, r.State, r.Kind, r.Created.UnixMilli(), r.Until, encode(r))
}

// partWriter stores each write as the next numbered part of a reject's changes.
type partWriter struct {
	db     engine.Ledger
	reject int64
	part   int
}

func (w *partWriter) Write(content []byte) (int, error) {
	part := w.part
	w.part++
	const sql = "INSERT INTO satchel_reject_parts (reject, part, content) VALUES (?, ?, ?)"
	err := w.db.ExecQueued(sql, w.reject, part, content)
	return len(content), err
}

// Save stores what has become of a reject.
func (s RejectStore) Save(r *Reject) error {
	if r.State.Closed() && r.Weight != 0 {
		if err := s.counters().addQueued(weightCounter(r.Node, r.Writer.Incarnation), -r.Weight); err != nil {
			return err
		}
		r.Weight = 0
	}
	const sql = "UPDATE satchel_rejects SET state = ?, kind = ?, data = ? WHERE id = ?"
	return s.db.ExecQueued(sql, r.State, r.Kind, encode(r), r.ID)
}

// ByID returns the reject with that id, or nil.
func (s RejectStore) ByID(id int64) (*Reject, error) {
	found, err := s.where("id = ?", id)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, nil
	}
	return found[0], nil
}

// Select returns the rejects that a filter selects, oldest first. A reject that it names by id may be closed.
func (s RejectStore) Select(f rejects.Filter) ([]*Reject, error) {
	where := "created >= ?"
	args := []any{max(f.Since.UnixMilli(), 0)}
	if !f.Closed && len(f.IDs) == 0 {
		where += " AND state IN ('open', 'held')"
	}
	if f.Node != "" {
		where += " AND node = ?"
		node, _ := protocol.SplitPath(f.Node)
		args = append(args, node)
	}
	var found []*Reject
	read := func(where string, args []any) error {
		some, err := s.where(where, args...)
		found = append(found, some...)
		return err
	}
	var err error
	if len(f.IDs) == 0 {
		err = read(where, args)
	} else {
		err = inChunks(slices.Compact(slices.Sorted(slices.Values(f.IDs))), where+" AND id IN (%s)", read, args...)
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(found, func(r *Reject) bool { return !r.matches(f) }), nil
}

// matches applies the parts of a filter that Select's query does not.
func (r *Reject) matches(f rejects.Filter) bool {
	survivor := !f.Survivors || r.Survivor
	kind := f.Kind == "" || r.Kind == f.Kind
	table := f.Table == "" || strings.EqualFold(r.Table, f.Table)
	origin := f.Node == "" || protocol.IsWithin(r.Origin, f.Node)
	if !survivor || !kind || !table || !origin {
		return false
	}
	return f.Cause == "" || r.Cause == f.Cause || r.CauseCode() == f.Cause
}

// UnseenAt returns the rejects of a node that the node had not been told of at a cycle.
func (s RejectStore) UnseenAt(node string, cycle txfile.Cycle) ([]*Reject, error) {
	return s.where("node = ? AND (cycle = 0 OR cycle > ?)", node, cycle)
}

func (s RejectStore) where(where string, args ...any) (found []*Reject, err error) {
	err = s.db.Query("SELECT cycle, data FROM satchel_rejects WHERE "+where+" ORDER BY id", func(row []any) error {
		found = append(found, &Reject{Until: txfile.Cycle(row[0].(int64))})
		return json.Unmarshal([]byte(row[1].(string)), found[len(found)-1])
	}, args...)
	pages := &changePages{}
	for _, r := range found {
		pages.ids = append(pages.ids, r.ID)
		r.pages = pages
		r.Origin = protocol.PathOf(r.Node, r.Relayed)
	}
	return found, err
}

// CountByNode counts the open and the held rejects, by node.
func (s RejectStore) CountByNode() (map[string]map[rejects.State]int, error) {
	counts := map[string]map[rejects.State]int{}
	const sql = "SELECT node, state, count(*) FROM satchel_rejects WHERE state IN ('open', 'held') GROUP BY 1, 2"
	err := s.db.Query(sql, func(row []any) error {
		node := row[0].(string)
		if counts[node] == nil {
			counts[node] = map[rejects.State]int{}
		}
		counts[node][rejects.State(row[1].(string))] = int(row[2].(int64))
		return nil
	})
	return counts, err
}

// OpenIDs returns the ids of the open rejects, oldest first.
func (s RejectStore) OpenIDs() (ids []int64, err error) {
	err = s.db.Query("SELECT id FROM satchel_rejects WHERE state = 'open' ORDER BY id", func(row []any) error {
		ids = append(ids, row[0].(int64))
		return nil
	})
	return ids, err
}
