package distribute

import (
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/model/value"
)

// RecordGain implements routing.Sink. A gain is stored among the losses, where its subject tells it apart.
func (o *outbox) RecordGain(subject access.Subject, key value.Key, nodes *access.Audience) {
	o.RecordLoss(subject, key, nodes, 0)
}

// RecordGain implements routing.Sink. A preview keeps no history.
func (*counter) RecordGain(access.Subject, value.Key, *access.Audience) {}
