package sequence

import "math"

// Usage is what a node remembers of its keys for one table. The node stores it as JSON.
type Usage struct {
	// Had is how many keys the node had at its last sync, with those leased since.
	Had int64 `json:"Had"`
	// Used is how many keys the node has lately needed between two syncs.
	Used int64 `json:"Used,omitempty"`
	// Stop is the end of the highest block that the node has ever had.
	Stop int64 `json:"Stop"`
	// Size is the size of the node's rising block, or 0 if its blocks are fixed.
	Size int64 `json:"Size,omitempty"`
	// Rooms counts the times that the node has left keys of its rising block to the hub.
	Rooms int64 `json:"Rooms,omitempty"`
	// raised is set from AddRising until Fade.
	raised bool
}

// Measure records how many keys are in hand at a sync. It returns how many keys of the rising block the node must
// skip, because a hub without a generator continues above the keys that it is about to be sent.
func (u *Usage) Measure(inHand int64, generator bool) (room int64) {
	taken := u.Had - inHand
	u.Had = inHand
	if taken <= 0 {
		return 0
	}
	// A quiet spell lowers the estimate slowly, so that frequent syncs do not hide a busy day.
	u.Used = max(taken, u.Used-taken/4)
	if u.Size == 0 || generator {
		return 0
	}
	room = Room(u.Had, u.Size, u.Rooms)
	u.Had -= room
	u.Rooms++
	return room
}

// Want returns what the node would ask of the hub, and whether it needs to. highest is as for [SpaceOf].
func (u *Usage) Want(inHand, highest int64) (want Want, needs bool) {
	want.Stop = u.Stop
	if u.Size != 0 {
		want.Count, needs = NeedRise(inHand, u.Size, u.Used)
		return want, needs || u.Rooms > 0 // the hub is to have the rest of that block
	}
	bits := 32
	if u.Stop > math.MaxInt32 {
		bits = 64
	}
	want.Count = SpaceOf(bits, highest).Need(inHand, u.Used)
	return want, want.Count > 0
}

// Add records the arrival of a fixed block.
func (u *Usage) Add(b Block) {
	u.Had += b.Size()
	u.Stop = max(u.Stop, b.Stop)
	u.Size = 0
	u.Rooms = 0
}

// AddRising records the arrival of a rising block.
func (u *Usage) AddRising(b Block) {
	u.Add(b)
	u.Size = b.Size()
	u.raised = true
}

// Fade lowers the estimate of use if a rising block has arrived since the last call. A large
// rising block is spent again and again, so the need for one must not last for ever.
func (u *Usage) Fade() {
	if u.raised {
		u.Used -= u.Used / 8
		u.raised = false
	}
}

// Discard records that the node has given up so many keys. They do not count as used.
func (u *Usage) Discard(count int64) { u.Had -= count }

// Lacked records that an application has asked for more keys at once than were in hand.
func (u *Usage) Lacked(count int64) { u.Used = max(u.Used, count) }
