package engine

import "github.com/satchel/satchel/internal/model/schema"

// Triggers is what a transaction can learn of the user's triggers.
type Triggers interface {
	// UserTriggers lists those that a Write may set off.
	UserTriggers() ([]schema.Trigger, error)
	// Observe runs write, which is attributed to a node, and gives entries that it added to the logs,
	// each with the index of its table in c. It gives at least those of a table's Keys, or if
	// there are none, its Triggered Inserts.
	Observe(c []Captured, write func() error, each func(table int, e Entry)) error
}
