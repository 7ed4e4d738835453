// Package witness is what a hub records outside its database, because a restore must not
// take it back: its epoch, the ids that it has used, the keys and accounts that it has ended, and the
// rejects that operators have lately closed.
//
// A record is sealed, so that only the hub can write one. It may be lost or out of date.
// So it can show that the database is behind, and never that it is not.
// Start at Record; Seal and Open write and read its file.
package witness

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Record is the content of one witness file.
type Record struct {
	// Used has the hub's epoch, and the ids that the hub has given out.
	Used ledger.Used `json:"Used"`
	// Cycle is the hub's last cycle in that epoch.
	Cycle txfile.Cycle `json:"Cycle,omitempty"`
	// Successor is a later epoch that has superseded the hub, if any has.
	Successor protocol.Epoch `json:"Successor,omitzero"`
	// Origin identifies the database, if its engine can.
	Origin string `json:"Origin,omitempty"`
	// Source stands for what the record was made from, so that it is made again only at need.
	Source string `json:"Source,omitempty"`
	// Paused names the paused nodes.
	Paused []string `json:"Paused,omitempty"`
	// Ended has the ended keys, sorted.
	Ended []ledger.EndedKey `json:"Ended,omitempty"`
	// Retired has the ids of the console's accounts that were removed or lost access, sorted.
	Retired []string `json:"Retired,omitempty"`
	// Decided has operators' latest decisions on rejects, oldest first.
	Decided []ledger.Decision `json:"Decided,omitempty"`
}

// maxDecided bounds a record, which every cycle writes.
const maxDecided = 500

// Shared returns the part that is true wherever the hub runs, and that nodes may read.
func (r Record) Shared() Record {
	used := ledger.Used{Epoch: r.Used.Epoch, Number: r.Used.Number}
	shared := Record{Used: used, Ended: r.Ended, Retired: r.Retired}
	for _, d := range r.Decided {
		d.Correction = ""
		shared.Decided = append(shared.Decided, d)
	}
	return shared
}

// Merge takes in the shared part of another record.
func (r *Record) Merge(other Record) {
	r.Used.AddEpoch(other.Used.Epoch)
	r.Used.Number = max(r.Used.Number, other.Used.Number)
	ended := slices.Concat(r.Ended, other.Ended)
	slices.SortFunc(ended, func(a, b ledger.EndedKey) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.KeyID, b.KeyID), cmp.Compare(a.Successor, b.Successor))
	})
	r.Ended = slices.Compact(ended)
	retired := slices.Concat(r.Retired, other.Retired)
	slices.Sort(retired)
	r.Retired = slices.Compact(retired)
	decided := slices.Concat(r.Decided, other.Decided)
	slices.SortStableFunc(decided, func(a, b ledger.Decision) int {
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Incarnation, b.Incarnation), cmp.Compare(a.First, b.First))
	})
	decided = slices.CompactFunc(decided, func(a, b ledger.Decision) bool {
		a.Correction, b.Correction = "", ""
		return a == b
	})
	r.Decided = decided[max(len(decided)-maxDecided, 0):]
}

// Digest returns a digest of the shared part, or "" if that part is empty.
func (r Record) Digest() string {
	if r.Used.Number == 0 && len(r.Ended)+len(r.Retired)+len(r.Decided) == 0 {
		return ""
	}
	sum := sha256.Sum256(encode(r.Shared()))
	return fmt.Sprintf("%x", sum[:12])
}

func encode(r Record) []byte {
	body, _ := json.Marshal(r) // a record holds nothing that JSON refuses
	return body
}

const heading = "satchel witness %08x "

func firstLine(hub *ledger.State, body []byte) []byte {
	key := hub.WitnessKey()
	mac := hmac.New(sha256.New, key[:])
	mac.Write(body)
	return fmt.Appendf(nil, heading+"%x", hub.Hub, mac.Sum(nil))
}

// Seal returns the content of a record's file.
func (r Record) Seal(hub *ledger.State) []byte {
	body := encode(r)
	return slices.Concat(firstLine(hub, body), []byte("\n"), body)
}

// Open returns the record in a file, or an empty one if the hub did not write it so.
func Open(content []byte, hub *ledger.State) (r Record) {
	line, body, found := bytes.Cut(content, []byte("\n"))
	if !found || !hmac.Equal(line, firstLine(hub, body)) {
		return Record{}
	}
	if err := json.Unmarshal(body, &r); err != nil {
		return Record{}
	}
	return r
}

// ClaimedHub returns the hub that a file claims to be of.
func ClaimedHub(content []byte) (hub txfile.HubID, ok bool) {
	_, err := fmt.Fscanf(bytes.NewReader(content), heading, &hub)
	return hub, err == nil
}
