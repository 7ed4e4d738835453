package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/comms/wire"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

// reply is the response to a node whose request has been read.
type reply struct {
	mailbox  mailbox.Mailbox
	store    *store
	exchange *exchange
	session  wire.Session
	w        *wire.Writer
	// prepare is Config.Prepare, or nil.
	prepare func(context.Context, txfile.Address)
}

// write writes the whole response: the answers to the uploads, the listing with what is pushed, and the wanted
// files.
func (r *reply) write(ctx context.Context, request wire.CallRequest, answers []wire.Answer) error {
	var waiting []mailbox.Entry
	err := r.exchange.withHeartbeat(r.w, func() (err error) {
		if err := r.updateMailbox(ctx, request, answers); err != nil {
			return err
		}
		if request.List && request.After == "" && r.prepare != nil {
			r.prepare(ctx, r.session.Caller)
		}
		if request.List {
			waiting, err = r.mailbox.List(ctx, mailbox.DownFolder(r.exchange.node))
		}
		return err
	})
	if err != nil {
		return refuse(r.w, err)
	}
	var overLimit error
	for _, a := range answers {
		r.w.WriteAnswer(a)
		if a.Kind == wire.OverLimit {
			overLimit = fmt.Errorf("%w: %s", comms.ErrLimit, a.Text)
		}
	}
	if request.List {
		if err := r.push(ctx, r.writeListing(request, waiting)); err != nil {
			return refuse(r.w, err)
		}
	}
	for _, want := range request.Wants {
		if err := r.sendWanted(ctx, want); err != nil {
			return refuse(r.w, err)
		}
	}
	return errors.Join(finish(r.w, wire.Answer{Kind: wire.End}), overLimit)
}

// updateMailbox does what the request asks of the mailbox beyond storing its bytes.
func (r *reply) updateMailbox(ctx context.Context, request wire.CallRequest, answers []wire.Answer) (err error) {
	for i, u := range request.Uploads {
		if answers[i].Kind == wire.Partial {
			answers[i], err = r.store.status(ctx, r.exchange.node, u)
			if err != nil {
				return err
			}
		}
	}
	for _, name := range request.Damaged {
		if err := mailbox.RemoveDamaged(ctx, r.mailbox, name, r.session.Key); err != nil {
			return err
		}
	}
	r.store.sweep(ctx)
	return nil
}

// writeListing writes a page of the down folder, and returns the files on it to push.
func (r *reply) writeListing(request wire.CallRequest, waiting []mailbox.Entry) (push []mailbox.Entry) {
	caller := r.session.Caller
	listed := 0
	room := int64(wire.PushBytes)
	for _, file := range waiting {
		a, p, ok := mailbox.Parse(file.Name)
		if !ok || !mailbox.SameNode(a, caller) || file.Name <= request.After {
			continue
		}
		listed++
		if listed > wire.MaxItems {
			return push
		}
		r.w.WriteAnswer(wire.Answer{Kind: wire.Listed, Name: file.Name, Size: file.Size})
		isNew := p.Cycle() > request.Reached || p == txfile.Position{}
		if request.Push && a.Incarnation == caller.Incarnation && isNew && file.Size <= room {
			push = append(push, file)
			room -= file.Size
		}
	}
	r.w.WriteAnswer(wire.Answer{Kind: wire.ListDone})
	return push
}

// push sends files, and then those of their segments that there is still room for.
func (r *reply) push(ctx context.Context, files []mailbox.Entry) error {
	keyFor := func(txfile.Address) (txfile.Key, error) { return r.session.Key, nil }
	var segments []txfile.Segment
	room := int64(wire.PushBytes)
	for _, file := range files {
		content, err := r.sendSmall(ctx, file.Name, file.Size)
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
		if _, err := r.mailbox.Size(ctx, name); err != nil {
			continue
		}
		if _, err := r.sendSmall(ctx, name, segment.Size); err != nil {
			return err
		}
		room -= segment.Size
	}
	return nil
}

// sendSmall sends and returns a file, if it has that size. The node asks for any other.
func (r *reply) sendSmall(ctx context.Context, name string, size int64) ([]byte, error) {
	content, err := readUpTo(ctx, r.mailbox, name, size+1)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if int64(len(content)) != size {
		return nil, nil
	}
	r.w.WriteAnswer(wire.Answer{Kind: wire.File, Name: name, Size: size})
	_, err = r.w.Write(content)
	return content, err
}

// sendWanted sends a file that the node has asked for, or says that it is gone.
func (r *reply) sendWanted(ctx context.Context, want wire.Want) error {
	name, offset := want.Name, want.Offset
	size, err := r.mailbox.Size(ctx, name)
	if err != nil {
		return r.answerIfGone(name, err)
	}
	if offset >= size {
		offset = 0 // the node's part is of another copy
	}
	content, err := r.mailbox.Get(ctx, name, offset)
	if err != nil {
		return r.answerIfGone(name, err)
	}
	defer content.Close()
	r.w.WriteAnswer(wire.Answer{Kind: wire.File, Name: name, Size: size, Offset: offset})
	if err := r.w.Copy(content, want.BytesToSend(size-offset)); err != nil {
		return fmt.Errorf("send %s: %w", name, err)
	}
	return nil
}

// answerIfGone tells the node that a file is not there, if err means that. It returns any other error.
func (r *reply) answerIfGone(name string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	r.w.WriteAnswer(wire.Answer{Kind: wire.Gone, Name: name})
	return nil
}
