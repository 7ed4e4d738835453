package extension

import (
	"cmp"
	"context"
	"os"
	"strconv"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/system/disk"
)

// functions has the SQL functions. Each returns an int64, or what is to be JSON.
var functions = map[string]func(*Session, Call) (any, error){
	"join":   (*Session).join,
	"sync":   (*Session).sync,
	"status": (*Session).status,
	"watch":  (*Session).watch,
	"stop":   (*Session).stop,
	"events": (*Session).readEvents,
}

func (s *Session) join(call Call) (any, error) {
	o, err := parseOptions(call.Args[1], "adopt", "background")
	if err != nil {
		return nil, err
	}
	return s.run(call, func(j *job) (any, error) {
		if err := makePrivateIfEmpty(s.path); err != nil {
			j.warn(err)
		}
		n, err := client.Join(j.ctx, call.Args[0], s.path, client.JoinOptions{
			Options: client.Options{Warn: j.warn}, SyncOptions: o.forSync(j), Adopt: bool(o.Adopt),
		})
		if err != nil {
			return nil, err
		}
		defer n.Close()
		return n.Status(context.WithoutCancel(j.ctx))
	}, bool(o.Background))
}

// makePrivateIfEmpty gives a file that the host's SQLite has just made the permissions
// with which a join would have made it.
func makePrivateIfEmpty(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() > 0 {
		return nil
	}
	return disk.MakePrivate(path)
}

func (s *Session) sync(call Call) (any, error) {
	o, err := parseOptions(call.Args[0], "only", "wait", "background")
	if err != nil {
		return nil, err
	}
	return s.run(call, s.onNode(func(j *job, n *client.Node) (any, error) {
		return n.Sync(j.ctx, o.forSync(j))
	}), bool(o.Background))
}

func (s *Session) status(call Call) (any, error) {
	return s.run(call, s.onNode(func(j *job, n *client.Node) (any, error) { return n.Status(j.ctx) }), false)
}

func (s *Session) watch(call Call) (any, error) {
	o, err := parseOptions(call.Args[0], "schedule", "live", "on_commit", "on-commit", "wait")
	if err != nil {
		return nil, err
	}
	// The call itself fails for a database that is no node.
	if _, err := s.run(call, s.onNode(func(*job, *client.Node) (any, error) { return nil, nil }), false); err != nil {
		return nil, err
	}
	return s.run(call, s.onNode(func(j *job, n *client.Node) (any, error) {
		return nil, n.Watch(j.ctx, client.WatchOptions{
			SyncOptions: o.forSync(j), Schedule: o.Schedule,
			Live: bool(o.Live), OnCommit: bool(o.OnCommit || o.CommitFlag),
			OnSync: func(result client.Result, err error) {
				j.emit(event{Kind: syncedEvent, Result: result, Error: failureOf(err)})
			},
		})
	}), true)
}

func (s *Session) stop(call Call) (any, error) {
	number, err := parseJob(call.Args[0])
	if err != nil {
		return nil, err
	}
	return s.cancel(number), nil
}

func (s *Session) readEvents(call Call) (any, error) {
	wait, err := time.ParseDuration(cmp.Or(call.Args[0], "0") + "ms")
	if err != nil || wait < 0 {
		return nil, misusef("%q is not a number of milliseconds", call.Args[0])
	}
	number, err := parseJob(call.Args[1])
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(wait)
	for {
		// A job that has ended by now has added its last event.
		mayCome := number == allJobs || s.isRunning(number)
		events, added := s.events.take(number)
		switch {
		case len(events) > 0:
			return events, nil
		case !mayCome:
			return nil, misusef("this connection has no job %d, or its last event has been read", number)
		case !time.Now().Before(deadline):
			return events, nil
		case !call.await(added, time.After(time.Until(deadline))):
			return nil, errInterrupted
		}
	}
}

// parseJob reads the number of a job. No text means allJobs.
func parseJob(text string) (int64, error) {
	if text == "" {
		return allJobs, nil
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || number <= 0 {
		return 0, misusef("%q is not the number of a job", text)
	}
	return number, nil
}
