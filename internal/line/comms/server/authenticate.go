package server

import (
	"context"
	"errors"
	"net/http"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/comms/wire"
)

// caller is a node that has proved its key.
type caller struct {
	session wire.Session
	// request reads what follows the envelope.
	request *wire.Reader
	// restriction is the error of the key's comms.Restriction, or nil.
	restriction error
}

// authenticate checks the seal of a request's first record. With an error, it has refused the request.
func (s *server) authenticate(ctx context.Context, x *exchange, path string) (caller, error) {
	envelope, err := x.readEnvelope()
	if err != nil {
		return caller{}, err
	}
	// A wrong key gets the answer of a wrong name.
	refuseUnknown := func() error { return x.refuseUnsealed(http.StatusForbidden, wire.UnknownNode, comms.ErrUnknown) }
	if envelope.Caller.Hub != s.Hub {
		return caller{}, refuseUnknown()
	}
	key, keyErr := s.Key(ctx, envelope.Caller)
	switch {
	case errors.Is(keyErr, comms.ErrUnknown):
		return caller{}, refuseUnknown()
	case keyErr != nil && comms.RestrictionIn(keyErr) == "":
		return caller{}, x.refuseForNow(keyErr)
	}
	session := wire.Session{Envelope: envelope, Path: path, Key: key}
	r := session.RequestReader(x)
	err = r.Authenticate()
	if errors.Is(err, wire.ErrForged) {
		return caller{}, refuseUnknown()
	}
	if err != nil {
		return caller{}, x.refuseUnreadable(err)
	}
	return caller{session: session, request: r, restriction: keyErr}, nil
}

// isRefusal reports whether an error of Config.Key ends a request.
func isRefusal(keyErr error) bool { return keyErr != nil && !errors.Is(keyErr, comms.ErrUnadmitted) }
