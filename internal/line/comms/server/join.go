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

// serveJoin serves a request to redeem a ticket.
func (s *server) serveJoin(ctx context.Context, x *exchange) error {
	envelope, err := x.readEnvelope()
	if err != nil {
		return err
	}
	node, id := envelope.Caller.Node, uint32(envelope.Caller.Incarnation)
	if envelope.Caller.Hub != s.Hub || s.Ticket == nil || s.Redeem == nil {
		return x.refuseUnsealed(http.StatusForbidden, wire.BadTicket, errOtherHub)
	}
	secret, err := s.Ticket(ctx, node, id)
	if errors.Is(err, comms.ErrTicket) {
		return x.refuseUnsealed(http.StatusForbidden, wire.BadTicket, err)
	}
	if err != nil {
		return x.refuseForNow(err)
	}
	session := wire.Session{Envelope: envelope, Path: wire.JoinPath, Key: secret}
	joiner, err := session.RequestReader(x).ReadJoiner()
	if errors.Is(err, wire.ErrForged) {
		return x.refuseUnsealed(http.StatusForbidden, wire.BadTicket, errOtherHub)
	}
	if err != nil {
		return x.refuseUnreadable(err)
	}
	markAuthenticated(ctx)
	w := x.respond(session)
	var grant comms.Grant
	err = x.withHeartbeat(w, func() (err error) {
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
	w.WriteAnswer(granted)
	return finish(w, wire.Answer{Kind: wire.End})
}
