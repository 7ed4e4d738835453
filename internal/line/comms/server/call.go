package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/comms/wire"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

// call serves one round trip of a node: it reads all of the request, then answers.
func (s *server) call(ctx context.Context, l *exchange, path string) error {
	envelope, err := l.envelope()
	if err != nil {
		return err
	}
	// A wrong key gets the answer of a wrong name.
	refuseUnknown := func() error { return l.refuseUnsealed(http.StatusForbidden, wire.UnknownNode, comms.ErrUnknown) }
	if envelope.Caller.Hub != s.Hub {
		return refuseUnknown()
	}
	key, keyErr := s.Key(ctx, envelope.Caller)
	switch {
	case errors.Is(keyErr, comms.ErrUnknown):
		return refuseUnknown()
	case keyErr != nil && comms.RestrictionIn(keyErr) == "":
		return l.refuseForNow(keyErr)
	}
	session := wire.Session{Envelope: envelope, Path: path, Key: key}
	r := session.ReadRequest(l)
	if err := r.Authenticate(); errors.Is(err, wire.ErrForged) {
		return refuseUnknown()
	}
	calls := &s.store.nodeState(l.node).calls
	defer calls.Add(-1)
	underWay := calls.Add(1)
	if underWay > maxCalls {
		return l.refuseForNow(fmt.Errorf("%w: %s has %d requests under way", comms.ErrLimit, l.node, maxCalls))
	}
	l.authenticated = true
	markAuthenticated(ctx)
	q, err := r.Request()
	if err != nil {
		return l.refuseUnreadable(err)
	}
	unadmitted := errors.Is(keyErr, comms.ErrUnadmitted)
	if keyErr != nil && !unadmitted {
		return refuse(l.respond(session), keyErr)
	}

	// What has arrived is stored even if the caller has gone.
	lasting := context.WithoutCancel(ctx)
	answers := make([]wire.Answer, len(q.Uploads))
	for i, u := range q.Uploads {
		answers[i], err = s.store.take(lasting, l.node, u, r)
		if r.Err() != nil {
			return l.refuseUnreadable(r.Err())
		}
		if err != nil {
			return refuse(l.respond(session), err)
		}
	}
	l.endRequest()
	c := &reply{mailbox: s.Mailbox, store: s.store, exchange: l, session: session, w: l.respond(session)}
	if unadmitted {
		c.w.Answer(wire.Answer{Kind: wire.Unadmitted})
	}
	return c.write(ctx, q, answers)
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

// reply is the response to a node whose request has been read.
type reply struct {
	mailbox  mailbox.Mailbox
	store    *store
	exchange *exchange
	session  wire.Session
	w        *wire.Writer
}

func (c *reply) write(ctx context.Context, q wire.Request, answers []wire.Answer) error {
	var waiting []mailbox.Entry
	err := c.exchange.withHeartbeat(c.w, func() (err error) {
		if err := c.updateMailbox(ctx, q, answers); err != nil {
			return err
		}
		if q.List {
			waiting, err = c.mailbox.List(ctx, mailbox.DownFolder(c.exchange.node))
		}
		return err
	})
	if err != nil {
		return refuse(c.w, err)
	}
	var overLimit error
	for _, a := range answers {
		c.w.Answer(a)
		if a.Kind == wire.OverLimit {
			overLimit = fmt.Errorf("%w: %s", comms.ErrLimit, a.Text)
		}
	}
	if q.List {
		if err := c.push(ctx, c.list(q, waiting)); err != nil {
			return refuse(c.w, err)
		}
	}
	for _, want := range q.Wants {
		if err := c.sendWanted(ctx, want); err != nil {
			return refuse(c.w, err)
		}
	}
	return errors.Join(finish(c.w, wire.Answer{Kind: wire.End}), overLimit)
}

// updateMailbox does what the request asks of the mailbox beyond storing its bytes.
func (c *reply) updateMailbox(ctx context.Context, q wire.Request, answers []wire.Answer) (err error) {
	for i, u := range q.Uploads {
		if answers[i].Kind == wire.Partial {
			answers[i], err = c.store.status(ctx, c.exchange.node, u)
			if err != nil {
				return err
			}
		}
	}
	for _, name := range q.Damaged {
		if err := mailbox.RemoveDamaged(ctx, c.mailbox, name, c.session.Key); err != nil {
			return err
		}
	}
	c.store.sweep(ctx)
	return nil
}

// list writes a page of the down folder, and returns the files on it to push.
func (c *reply) list(q wire.Request, waiting []mailbox.Entry) (push []mailbox.Entry) {
	caller := c.session.Caller
	listed := 0
	room := int64(wire.PushBytes)
	for _, file := range waiting {
		a, p, ok := mailbox.Parse(file.Name)
		if !ok || !mailbox.SameNode(a, caller) || file.Name <= q.After {
			continue
		}
		listed++
		if listed > wire.MaxItems {
			return push
		}
		c.w.Answer(wire.Answer{Kind: wire.Listed, Name: file.Name, Size: file.Size})
		isNew := txfile.Cycle(p.Number) > q.Reached || p == txfile.Position{}
		if q.Push && a.Incarnation == caller.Incarnation && isNew && file.Size <= room {
			push = append(push, file)
			room -= file.Size
		}
	}
	c.w.Answer(wire.Answer{Kind: wire.ListDone})
	return push
}

// push sends files, and then those of their segments that there is still room for.
func (c *reply) push(ctx context.Context, files []mailbox.Entry) error {
	keyFor := func(txfile.Address) (txfile.Key, error) { return c.session.Key, nil }
	var segments []txfile.Segment
	room := int64(wire.PushBytes)
	for _, file := range files {
		content, err := c.sendSmall(ctx, file.Name, file.Size)
		if err != nil {
			return err
		}
		// What is wrong with a file is for the node to find.
		header, _, _ := txfile.Open(bytes.NewReader(content), keyFor)
		segments = append(segments, header.Segments...)
		room -= file.Size
	}
	for _, segment := range segments {
		if segment.Size > room {
			continue
		}
		// Size, unlike Get, follows no link that someone has put in a shared folder.
		name := mailbox.SegmentName(segment)
		if _, err := c.mailbox.Size(ctx, name); err != nil {
			continue
		}
		if _, err := c.sendSmall(ctx, name, segment.Size); err != nil {
			return err
		}
		room -= segment.Size
	}
	return nil
}

// sendSmall sends and returns a file, if it has that size. The node asks for any other.
func (c *reply) sendSmall(ctx context.Context, name string, size int64) ([]byte, error) {
	content, err := readUpTo(ctx, c.mailbox, name, size+1)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if int64(len(content)) != size {
		return nil, nil
	}
	c.w.Answer(wire.Answer{Kind: wire.File, Name: name, Size: size})
	_, err = c.w.Write(content)
	return content, err
}

func (c *reply) sendWanted(ctx context.Context, want wire.Want) error {
	name, offset := want.Name, want.Offset
	size, err := c.mailbox.Size(ctx, name)
	if err != nil {
		return c.gone(name, err)
	}
	if offset >= size {
		offset = 0 // the node's part is of another copy
	}
	content, err := c.mailbox.Get(ctx, name, offset)
	if err != nil {
		return c.gone(name, err)
	}
	defer content.Close()
	c.w.Answer(wire.Answer{Kind: wire.File, Name: name, Size: size, Offset: offset})
	if err := c.w.Copy(content, want.BytesToSend(size-offset)); err != nil {
		return fmt.Errorf("send %s: %w", name, err)
	}
	return nil
}

// gone tells the node if err means that a file is not there.
func (c *reply) gone(name string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	c.w.Answer(wire.Answer{Kind: wire.Gone, Name: name})
	return nil
}
