package distribute

import (
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/model/value"
)

// Gain implements routing.Sink. A gain is stored among the losses, where its subject tells it apart.
func (o *outbox) Gain(subject access.Subject, key value.Key, nodes *access.Audience) {
	o.Lose(subject, key, nodes, 0)
}

// Gain implements routing.Sink. A preview keeps no history.
func (*counter) Gain(access.Subject, value.Key, *access.Audience) {}
