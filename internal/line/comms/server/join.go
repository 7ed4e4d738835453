package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/comms/wire"
)

var errOtherHub = fmt.Errorf("%w: this hub did not issue it; check the URL", comms.ErrTicket)

func (s *server) join(ctx context.Context, l *exchange) error {
	envelope, err := l.envelope()
	if err != nil {
		return err
	}
	node, id := envelope.Caller.Node, uint32(envelope.Caller.Incarnation)
	if envelope.Caller.Hub != s.Hub || s.Ticket == nil || s.Redeem == nil {
		return l.refuseUnsealed(http.StatusForbidden, wire.BadTicket, errOtherHub)
	}
	secret, err := s.Ticket(ctx, node, id)
	if errors.Is(err, comms.ErrTicket) {
		return l.refuseUnsealed(http.StatusForbidden, wire.BadTicket, err)
	}
	if err != nil {
		return l.refuseForNow(err)
	}
	session := wire.Session{Envelope: envelope, Path: wire.JoinPath, Key: secret}
	joiner, err := session.ReadRequest(l).Joiner()
	if errors.Is(err, wire.ErrForged) {
		return l.refuseUnsealed(http.StatusForbidden, wire.BadTicket, errOtherHub)
	}
	if err != nil {
		return l.refuseUnreadable(err)
	}
	markAuthenticated(ctx)
	w := l.respond(session)
	var grant comms.Grant
	err = l.withHeartbeat(w, func() (err error) {
		grant, err = s.Redeem(ctx, node, id, wire.JoinerID(joiner))
		return err
	})
	if err != nil {
		return refuse(w, err)
	}
	granted, err := wire.SealGrant(joiner, grant.Address, grant.Key)
	if err != nil {
		return refuse(w, err)
	}
	w.Answer(granted)
	return finish(w, wire.Answer{Kind: wire.End})
}
