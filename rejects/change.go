package rejects

// Change is one change of a reject, set beside the hub's row as it is now.
type Change struct {
	// Number is the change's place in the reject, from 1, as a Target has it.
	Number int `json:"number"`
	// Op is "insert", "update", "delete" or "request".
	Op string `json:"op"`
	// Table is the table's name, or the request's.
	Table string `json:"table"`
	// Key is the row's key, in the form of [KeyText].
	Key string `json:"key"`
	// NewKey is the key that the row got at the hub, if the reject was applied and the key differs.
	NewKey string `json:"new_key,omitempty"`
	// LeftOut is set if the reject was applied without this change.
	LeftOut bool `json:"left_out,omitempty"`
	// ByTrigger is set if one of the node's triggers made the change. If a trigger at the hub makes
	// the same change, the hub's counts in its place.
	ByTrigger bool `json:"by_trigger,omitempty"`
	// Failed is set for the change at which the transaction failed.
	Failed bool `json:"failed"`
	// BuiltOn is set for the failed change if later changes use its row, and so fail without it.
	BuiltOn bool `json:"built_on,omitempty"`
	// AtHub is set if the hub has a row with that key. Once the reject is closed, a row that only
	// shares the key with a row that the reject inserted does not count.
	AtHub   bool     `json:"at_hub"`
	Columns []Column `json:"columns"`
}

// Column is one column of a Change, or one argument of a request.
type Column struct {
	Name string `json:"name"`
	// Type is the declared type, if any.
	Type string `json:"type,omitempty"`
	// Saw is the node's value before the change, or nil if there is none.
	Saw *Literal `json:"saw,omitempty"`
	// Wrote is the node's value after the change, or nil.
	Wrote *Literal `json:"wrote,omitempty"`
	// Hub is the hub's value, or nil.
	Hub *Literal `json:"hub,omitempty"`
	// Clash is set where the hub's value stands in the way.
	Clash bool `json:"clash,omitempty"`
	// Merge is the column's rule, unless that is `reject`.
	Merge string `json:"merge,omitempty"`
	// Gone is set if the column is no longer sent, and so cannot be edited.
	Gone bool `json:"gone,omitempty"`
}
