package rejects

// Change is one change of a reject, set beside the hub's row as it is now.
type Change struct {
	// Number is its place in the reject, from 1, as a Target has it.
	Number int `json:"number"`
	// Op is "insert", "update", "delete" or "request".
	Op string `json:"op"`
	// Table is the name of a request, for one. Key is as a Target has it.
	Table string `json:"table"`
	Key   string `json:"key"`
	// NewKey is the key that the row got at the hub, if the reject was applied and that is another.
	NewKey string `json:"new_key,omitempty"`
	// LeftOut is set if the reject was applied without it.
	LeftOut bool `json:"left_out,omitempty"`
	// ByTrigger is set if one of the node's triggers made it. Where the hub's make it too, theirs counts.
	ByTrigger bool `json:"by_trigger,omitempty"`
	// Failed is set for the change at which the transaction failed.
	Failed bool `json:"failed"`
	// BuiltOn is set for that change if later ones use its row, and so fail without it.
	BuiltOn bool `json:"built_on,omitempty"`
	// AtHub is set if the hub has a row with that key. Once the reject is closed, a row that only
	// shares the key with one that it inserted does not count.
	AtHub   bool     `json:"at_hub"`
	Columns []Column `json:"columns"`
}

// Column is one column of a Change, or one argument of a request.
type Column struct {
	Name string `json:"name"`
	// Type is the declared one, if any.
	Type string `json:"type,omitempty"`
	// Saw and Wrote are the node's values before and after, and Hub is the hub's.
	// Each is nil where there is none.
	Saw   *Literal `json:"saw,omitempty"`
	Wrote *Literal `json:"wrote,omitempty"`
	Hub   *Literal `json:"hub,omitempty"`
	// Clash is set where the hub's value stands in the way.
	Clash bool `json:"clash,omitempty"`
	// Merge is the column's rule, unless that is `reject`.
	Merge string `json:"merge,omitempty"`
	// Gone is set if the column is no longer sent, and so cannot be edited.
	Gone bool `json:"gone,omitempty"`
}
