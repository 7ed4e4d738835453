package office

import (
	"context"
	"errors"
	"log/slog"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/rules"
)

// syncUpstream keeps a branch in sync with the hub above, until ctx ends. No failure of it stops the server.
func (s *service) syncUpstream(ctx context.Context) {
	if s.hub.rules.Upstream.Off {
		return
	}
	for {
		err := s.watchUpstream(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		s.options.Logger.Error("cannot sync with the hub above", "error", err, "retry_in", maxRetryPause)
		if !sleep(ctx, maxRetryPause) {
			return
		}
	}
}

// watchUpstream runs the branch's node until ctx ends, and does nothing at any other hub. To the node, work that a
// cycle relays is a commit like any other.
func (s *service) watchUpstream(ctx context.Context) error {
	isBranch := false
	err := s.hub.store.read(ctx, func(v *view) error {
		isBranch = engine.BranchOf(v.ledger.Tx) != nil
		return nil
	})
	if err != nil || !isBranch {
		return err
	}
	o := s.hub.options
	node, err := client.Open(s.hub.rules.Database, client.Options{Extend: o.Extend, Warn: o.Warn, Now: o.Now})
	if err != nil {
		return err
	}
	options := watchOptions(s.hub.rules.Upstream)
	options.OnSync = s.afterUpstreamSync
	err = node.Watch(ctx, options)
	return errors.Join(err, node.Close())
}

func watchOptions(u rules.Upstream) (options client.WatchOptions) {
	options.Via = u.Via
	options.HTTP = client.HTTPOptions{CAFile: u.CA, CertFile: u.Cert, KeyFile: u.Key}
	switch {
	case u.Cron != "":
		options.Schedule = u.Cron
	case u.Interval != 0:
		options.Schedule = "@every " + u.Interval.String()
		options.OnCommit = true
	default:
		options.Live = true
	}
	return options
}

// afterUpstreamSync logs a sync, and has a cycle pass on what it has brought.
func (s *service) afterUpstreamSync(r client.Result, err error) {
	if r.Cycles > 0 {
		kick(s.due)
	}
	if err != nil {
		s.options.Logger.Warn("sync with the hub above failed", "error", err)
		return
	}
	level := slog.LevelDebug
	if r.Packed+r.Changes+r.Verdicts > 0 {
		level = slog.LevelInfo
	}
	s.options.Logger.Log(context.Background(), level, "sync with the hub above",
		"transactions", r.Packed, "changes", r.Changes, "verdicts", r.Verdicts, "rejects", r.Rejects)
}
