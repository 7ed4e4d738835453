package office

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/line/mailbox/s3"
	"github.com/satchel/satchel/internal/line/mirror"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// withMirror gives the hub's own mailbox the `mirror` of the rules, if they name one.
func (m *ownMailbox) withMirror(own mailbox.Mailbox) mailbox.Mailbox {
	if m.rules.Mirror == "" {
		return own
	}
	config := mirror.Config{Open: mirrorOpener(m.rules.Mirror), KeyFor: m.store.keyFor, Record: sharedWitness}
	return mirror.New(own, config)
}

// mirrorOpener returns a function that opens the mirror. It makes no folder, since a missing folder
// means a disk that is not mounted.
func mirrorOpener(place string) func(context.Context) (mailbox.Mailbox, error) {
	var mutex sync.Mutex
	var bucket mailbox.Mailbox
	return func(ctx context.Context) (mailbox.Mailbox, error) {
		if !strings.HasPrefix(place, "s3://") {
			return mailbox.Folder(place)
		}
		mutex.Lock()
		defer mutex.Unlock()
		if bucket != nil {
			return bucket, nil
		}
		opened, err := s3.Open(ctx, place)
		if err != nil {
			return nil, err
		}
		bucket = opened
		return bucket, nil
	}
}

// keyFor returns a function that gives the key of any file of the hub's.
func (s *store) keyFor(ctx context.Context) (func(txfile.Address) (txfile.Key, error), error) {
	state, err := s.readState(ctx)
	if err != nil {
		return nil, err
	}
	return state.KeyFor, nil
}

const (
	mirrorMemo = "mirror"
	// surveyInterval is how often the mirror is listed, beside once in each epoch.
	surveyInterval = 24 * time.Hour
)

// mirrorSurvey is the record of the last listing of the mirror.
type mirrorSurvey struct {
	At    time.Time      `json:"At"`
	Epoch protocol.Epoch `json:"Epoch,omitzero"`
	// Lacking counts, by node, the uploads that the hub was without when the epoch was new, at Found.
	Lacking map[string]int `json:"Lacking,omitempty"`
	Found   time.Time      `json:"Found,omitzero"`
}

// updateMirror brings any mirror up to date, and surveys it when that is due.
func (c *cycleRun) updateMirror(ctx context.Context) error {
	box, mirrored := c.boxes[0].(*mirror.Mailbox)
	if !mirrored {
		return nil
	}
	if err := box.CatchUp(ctx); err != nil {
		return mirrorFailure(err)
	}
	if err := c.surveyMirror(ctx, box); err != nil {
		return mirrorFailure(err)
	}
	return nil
}

func mirrorFailure(cause error) error {
	return fmt.Errorf("the mirror fails, and all else goes on: %w; mend it, or take `mirror` out of the rules", cause)
}

// surveyMirror drops the uploads that have expired. In a new epoch it also finds those that the hub has lost.
func (c *cycleRun) surveyMirror(ctx context.Context, box *mirror.Mailbox) error {
	var survey mirrorSurvey
	var known *receivedUploads
	now := c.hub.options.Now()
	err := c.hub.store.read(ctx, func(v *view) (err error) {
		survey, err = readMemo[mirrorSurvey](v, mirrorMemo)
		if err != nil {
			return err
		}
		recent := survey.Epoch == v.state.Epoch() && now.Sub(survey.At).Abs() < surveyInterval
		if recent || v.state.Fenced() {
			return nil
		}
		known, err = v.readReceivedUploads(c.hub.rules.Retain)
		return err
	})
	if err != nil || known == nil {
		return err
	}
	if err := survey.run(ctx, box, known, now); err != nil {
		return err
	}
	return c.hub.store.setMemo(ctx, mirrorMemo, survey)
}

// run lists the mirror, compares its uploads with those that the hub has received, and updates the survey.
func (s *mirrorSurvey) run(ctx context.Context, box *mirror.Mailbox, known *receivedUploads, now time.Time) error {
	uploads, err := box.Uploads(ctx)
	if err != nil {
		return err
	}
	newEpoch := s.Epoch != known.epoch
	if newEpoch {
		*s = mirrorSurvey{Epoch: known.epoch, Lacking: map[string]int{}, Found: now}
	}
	for _, u := range uploads {
		switch {
		case known.hasExpired(u):
			err = box.Drop(ctx, u)
		case newEpoch && !known.knowsKey(u):
			err = box.Fetch(ctx, u) // it then waits to be admitted, as any upload of that key would
		case newEpoch && !known.hasApplied(u):
			s.Lacking[u.From.Node]++
		}
		if err != nil {
			return err
		}
	}
	s.At = now
	return nil
}

// receivedUploads says which of its nodes' uploads the hub has had.
type receivedUploads struct {
	epoch protocol.Epoch
	nodes map[string]*ledger.Node
	// applied has the number of each incarnation's last file, by an address with only that and the node.
	applied map[txfile.Address]uint64
	// expiry is the time before which what the hub has had is past `retain`, and in the last backup.
	expiry time.Time
}

func (v *view) readReceivedUploads(retain time.Duration) (*receivedUploads, error) {
	r := &receivedUploads{
		epoch:   v.state.Epoch(),
		nodes:   map[string]*ledger.Node{},
		applied: map[txfile.Address]uint64{},
	}
	nodes, err := v.ledger.Nodes().All()
	if err != nil {
		return nil, err
	}
	incarnations, err := v.ledger.Incarnations().All()
	if err != nil {
		return nil, err
	}
	for _, n := range nodes {
		r.nodes[n.Name] = n
		for _, revocation := range n.Revocations {
			incarnations = append(incarnations, revocation.Incarnations...)
		}
	}
	for _, i := range incarnations {
		r.applied[txfile.Address{Node: i.Name, Incarnation: i.ID}] = i.Up.Number
	}
	r.expiry = v.state.Clock.Earliest().Add(-retain)
	backup, err := v.ledger.Memos().LastBackup()
	if backup != nil && backup.At.Before(r.expiry) {
		r.expiry = backup.At
	}
	return r, err
}

func (r *receivedUploads) hasApplied(u mirror.Upload) bool {
	return u.Position.Number <= r.applied[txfile.Address{Node: u.From.Node, Incarnation: u.From.Incarnation}]
}

func (r *receivedUploads) hasEnded(u mirror.Upload) bool {
	n := r.nodes[u.From.Node]
	return n != nil && n.HasEnded(ledger.KeyID(u.From.Incarnation))
}

func (r *receivedUploads) isOfLastKey(u mirror.Upload) bool {
	n := r.nodes[u.From.Node]
	return n != nil && n.KeyID == ledger.KeyID(u.From.Incarnation)
}

func (r *receivedUploads) knowsKey(u mirror.Upload) bool { return r.isOfLastKey(u) || r.hasEnded(u) }

func (r *receivedUploads) hasExpired(u mirror.Upload) bool {
	return u.Modified.Before(r.expiry) && (r.hasApplied(u) || r.hasEnded(u))
}

// fetchMirrored puts back into the mailbox what any mirror has of the named nodes, and
// the hub lacks. Only a revocation does that: a node that calls again says what became of its work.
func (ns *Nodes) fetchMirrored(ctx context.Context, names []string) {
	if ns.rules.Mirror == "" {
		return
	}
	if err := ns.fetchLacking(ctx, names); err != nil {
		const next = "once it is back, revoke the node again for any work that only the mirror has"
		ns.options.Warn(fmt.Errorf("the mirror fails: %w; %s", err, next))
	}
}

func (ns *Nodes) fetchLacking(ctx context.Context, names []string) error {
	own, err := ns.mailbox.open(ctx)
	if err != nil {
		return err
	}
	box := own.(*mirror.Mailbox)
	var known *receivedUploads
	err = ns.store.read(ctx, func(v *view) (err error) {
		known, err = v.readReceivedUploads(ns.rules.Retain)
		return err
	})
	if err != nil {
		return err
	}
	listing, cancel := context.WithTimeout(ctx, mailboxTimeout)
	defer cancel()
	uploads, err := box.Uploads(listing)
	if err != nil {
		return err
	}
	for _, u := range uploads {
		if !slices.Contains(names, u.From.Node) || !known.isOfLastKey(u) || known.hasApplied(u) {
			continue
		}
		if err := box.Fetch(ctx, u); err != nil {
			return err
		}
	}
	return nil
}

// describeMirror gives a stall to each node whose work only the mirror has.
func (v *view) describeMirror(nodes []NodeStatus) error {
	survey, err := readMemo[mirrorSurvey](v, mirrorMemo)
	if err != nil {
		return err
	}
	for at := range nodes {
		n := &nodes[at]
		lacking := survey.Lacking[n.Name]
		silentSince := n.LastContact.Before(survey.Found) && !n.Added.After(survey.Found)
		if lacking == 0 || n.State == ledger.Revoked || !silentSince {
			continue
		}
		n.Stalls = append(n.Stalls, Stall{
			Reason: "mirrored",
			Cause:  fmt.Sprintf("the hub has lost files of its own that the mirror has: %d", lacking),
			Advice: "Have the node sync. If it is gone for good, " +
				"`satchel node revoke NAME` makes rejects of that work.",
			Since: survey.Found,
		})
	}
	return nil
}
