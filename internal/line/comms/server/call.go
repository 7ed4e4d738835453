package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/comms/wire"
)

// serveCall serves one round trip of a node: it reads all of the request, then answers.
func (s *server) serveCall(ctx context.Context, x *exchange, path string) error {
	c, err := s.authenticate(ctx, x, path)
	if err != nil {
		return err
	}
	session, r := c.session, c.request
	calls := &s.store.nodeState(x.node).calls
	defer calls.Add(-1)
	underWay := calls.Add(1)
	if underWay > maxCalls {
		return x.refuseForNow(fmt.Errorf("%w: %s has %d requests under way", comms.ErrLimit, x.node, maxCalls))
	}
	x.authenticated = true
	markAuthenticated(ctx)
	request, err := r.ReadRequest()
	if err != nil {
		return x.refuseUnreadable(err)
	}
	if isRefusal(c.restriction) {
		return refuse(x.respond(session), c.restriction)
	}

	// What has arrived is stored even if the caller has gone.
	storeCtx := context.WithoutCancel(ctx)
	answers := make([]wire.Answer, len(request.Uploads))
	for i, u := range request.Uploads {
		answers[i], err = s.store.receive(storeCtx, x.node, u, r)
		if r.Err() != nil {
			return x.refuseUnreadable(r.Err())
		}
		if err != nil {
			return refuse(x.respond(session), err)
		}
	}
	x.endRequest()
	response := &reply{mailbox: s.Mailbox, store: s.store, exchange: x, session: session, w: x.respond(session)}
	if errors.Is(c.restriction, comms.ErrUnadmitted) {
		response.w.WriteAnswer(wire.Answer{Kind: wire.Unadmitted})
	} else {
		response.prepare = s.Prepare
	}
	return response.write(ctx, request, answers)
}

// refuse ends a sealed response with the refusal that fits, and returns why.
func refuse(w *wire.Writer, why error) error {
	last := wire.Answer{Kind: wire.Later}
	switch {
	case errors.Is(why, comms.ErrRevoked):
		last.Kind = wire.Revoked
	case errors.Is(why, comms.ErrPaused):
		last.Kind = wire.Paused
	case errors.Is(why, comms.ErrTicket):
		last = wire.Answer{Kind: wire.TicketRefused, Text: why.Error()}
	}
	_ = finish(w, last)
	return why
}
