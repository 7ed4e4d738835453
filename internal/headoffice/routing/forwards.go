package routing

import "github.com/satchel/satchel/internal/headoffice/access"

// These forwards go once their users import package access.
type (
	Audience = access.Audience
	Pairing  = access.Pairing
	Rights   = access.Rights
	Subject  = access.Subject
)

var (
	ReadAudience   = access.ReadAudience
	TableSubject   = access.TableSubject
	ArrivalSubject = access.ArrivalSubject
	ReloadSubject  = access.ReloadSubject
)
