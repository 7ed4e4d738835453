package ledger

import (
	"slices"
	"time"
)

// StallReason is the kind of thing that a node's work waits for.
type StallReason string

// The reasons for a stall.
const (
	StallNewer       StallReason = "newer"       // a file needs a later Satchel
	StallSetAside    StallReason = "set-aside"   // a file is past a limit
	StallMissing     StallReason = "missing"     // an earlier file has not come
	StallLocked      StallReason = "locked"      // an application has locked a row
	StallFault       StallReason = "fault"       // the hub cannot read or run the work
	StallRejects     StallReason = "rejects"     // rejects must be closed first
	StallResends     StallReason = "resends"     // the node has asked for its rows too often
	StallUndelivered StallReason = "undelivered" // the mailbox does not take its files
	StallDamaged     StallReason = "damaged"     // its files keep arriving damaged
	StallResults     StallReason = "results"     // too many results wait for the node
	StallUnknownKey  StallReason = "unknown-key" // its key waits to be admitted

	// StallDamagedOnce is not yet reported as a fault.
	StallDamagedOnce StallReason = "damaged-once"

	// StallStranded is for a StrandedFile, which holds up no other file.
	StallStranded StallReason = "stranded"

	// StallPaused and StallBusy are for work that waits as it should: the node is paused,
	// or has had its share of a cycle.
	StallPaused StallReason = "paused"
	StallBusy   StallReason = "busy"
)

// IsTransient reports whether the reason may end with nothing to show for it in the hub's
// tables or the mailbox, so that only another try can tell.
func (r StallReason) IsTransient() bool {
	passing := []StallReason{StallLocked, StallFault, StallResends, StallResults, StallUndelivered, StallBusy}
	return slices.Contains(passing, r)
}

// Stall says why a cycle left some of a node's work undone.
type Stall struct {
	Node   string      `json:"Node"`
	Reason StallReason `json:"Reason"`
	Cause  string      `json:"Cause"`
	// Since is when a cycle first left the work for that reason.
	Since time.Time `json:"Since"`
	// File is set if one file is at fault, and need not be read again.
	File UnusableFile `json:"File,omitzero"`
}

// UnusableFile identifies the content of an upload, and the release and limit that could not use it.
type UnusableFile struct {
	Name     string `json:"Name"`
	Size     int64  `json:"Size"`
	Modified int64  `json:"Modified"`
	Release  string `json:"Release"`
	Limit    int64  `json:"Limit"`
}

// The most times that a node's rows are read for it, to be sent anew or compared, in one
// ResendWindow.
const (
	MaxResends   = 100
	ResendWindow = 10 * time.Minute
)

// Resends counts how often a node's rows have been read in the present ResendWindow.
type Resends struct {
	Since time.Time `json:"Since"`
	Count int       `json:"Count"`
}

// Add counts a resend.
func (r *Resends) Add(now time.Time) {
	if r.windowEnded(now) {
		*r = Resends{Since: now}
	}
	r.Count++
}

// Exhausted reports whether the node has had MaxResends in the present window.
func (r *Resends) Exhausted(now time.Time) bool { return r.Count >= MaxResends && !r.windowEnded(now) }

func (r *Resends) windowEnded(now time.Time) bool { return now.Sub(r.Since).Abs() > ResendWindow }
