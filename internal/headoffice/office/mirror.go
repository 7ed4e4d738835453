package office

import (
	"context"
	"encoding/json"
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
	return mirror.New(own, mirror.Config{Open: mirrorOpener(m.rules.Mirror), KeyFor: m.store.keyFor, Record: sharedWitness})
}

// mirrorOpener makes no folder, since one that is missing is a disk that is not mounted.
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

func (s *store) keyFor(ctx context.Context) (keyFor func(txfile.Address) (txfile.Key, error), err error) {
	err = s.read(ctx, func(v *view) error {
		keyFor = v.state.KeyFor
		return nil
	})
	return keyFor, err
}

const (
	mirrorMemo = "mirror"
	// surveyEvery is how often the mirror is listed, beside once in each epoch.
	surveyEvery = 24 * time.Hour
)

// mirrorSurvey is the record of the last look through the mirror.
type mirrorSurvey struct {
	At    time.Time      `json:"At"`
	Epoch protocol.Epoch `json:"Epoch,omitzero"`
	// Lacking counts, by node, the uploads that the hub was without when the epoch was new, at Found.
	Lacking map[string]int `json:"Lacking,omitempty"`
	Found   time.Time      `json:"Found,omitzero"`
}

func (v *view) mirrorSurvey() (survey mirrorSurvey, err error) {
	memo, err := v.ledger.Memos().Get(mirrorMemo)
	if err != nil || memo == "" {
		return survey, err
	}
	err = json.Unmarshal([]byte(memo), &survey)
	return survey, err
}

// tendMirror brings any mirror up to date, and surveys it when that is due.
func (c *cycle) tendMirror(ctx context.Context) error {
	box, mirrored := c.boxes[0].(*mirror.Mailbox)
	if !mirrored {
		return nil
	}
	err := box.CatchUp(ctx)
	if err == nil {
		err = c.hub.surveyMirror(ctx, box)
	}
	if err != nil {
		return fmt.Errorf("the mirror fails, and all else goes on: %w; mend it, or take `mirror` out of the rules", err)
	}
	return nil
}

// surveyMirror drops what has expired. In a new epoch it finds what the hub has lost.
func (h *Hub) surveyMirror(ctx context.Context, box *mirror.Mailbox) error {
	var survey mirrorSurvey
	var known *receipts
	now := h.options.Now()
	err := h.store.read(ctx, func(v *view) (err error) {
		survey, err = v.mirrorSurvey()
		recent := survey.Epoch == v.state.Epoch() && now.Sub(survey.At).Abs() < surveyEvery
		if err != nil || recent || v.state.Fenced() {
			return err
		}
		known, err = v.receipts(h.rules.Retain)
		return err
	})
	if err != nil || known == nil {
		return err
	}
	uploads, err := box.Uploads(ctx)
	if err != nil {
		return err
	}
	newEpoch := survey.Epoch != known.epoch
	if newEpoch {
		survey = mirrorSurvey{Epoch: known.epoch, Lacking: map[string]int{}, Found: now}
	}
	for _, u := range uploads {
		switch {
		case known.hasExpired(u):
			err = box.Drop(ctx, u)
		case newEpoch && !known.knowsKey(u):
			err = box.Fetch(ctx, u) // it then waits to be admitted, as any upload of that key would
		case newEpoch && !known.hasApplied(u):
			survey.Lacking[u.From.Node]++
		}
		if err != nil {
			return err
		}
	}
	survey.At = now
	return h.store.editMemo(ctx, mirrorMemo, func(string) (string, error) {
		text, err := json.Marshal(survey)
		return string(text), err
	})
}

// receipts is what the hub has had of its nodes' uploads.
type receipts struct {
	epoch protocol.Epoch
	nodes map[string]*ledger.Node
	// applied has the number of each incarnation's last file, by an address with only that and the node.
	applied map[txfile.Address]uint64
	// expiry is the time before which what the hub has had is past `retain`, and in the last backup.
	expiry time.Time
}

func (v *view) receipts(retain time.Duration) (*receipts, error) {
	r := &receipts{epoch: v.state.Epoch(), nodes: map[string]*ledger.Node{}, applied: map[txfile.Address]uint64{}}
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

func (r *receipts) hasApplied(u mirror.Upload) bool {
	return u.Position.Number <= r.applied[txfile.Address{Node: u.From.Node, Incarnation: u.From.Incarnation}]
}

func (r *receipts) hasEnded(u mirror.Upload) bool {
	n := r.nodes[u.From.Node]
	return n != nil && n.HasEnded(ledger.KeyID(u.From.Incarnation))
}

func (r *receipts) isOfLastKey(u mirror.Upload) bool {
	n := r.nodes[u.From.Node]
	return n != nil && n.KeyID == ledger.KeyID(u.From.Incarnation)
}

func (r *receipts) knowsKey(u mirror.Upload) bool { return r.isOfLastKey(u) || r.hasEnded(u) }

func (r *receipts) hasExpired(u mirror.Upload) bool {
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
	var known *receipts
	err = ns.store.read(ctx, func(v *view) (err error) {
		known, err = v.receipts(ns.rules.Retain)
		return err
	})
	if err != nil {
		return err
	}
	listing, cancel := context.WithTimeout(ctx, listPatience)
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
	survey, err := v.mirrorSurvey()
	for at := range nodes {
		n := &nodes[at]
		lacking := survey.Lacking[n.Name]
		if lacking == 0 || n.State == ledger.Revoked || !n.LastContact.Before(survey.Found) || n.Added.After(survey.Found) {
			continue
		}
		n.Stalls = append(n.Stalls, Stall{
			Reason: "mirrored",
			Cause:  fmt.Sprintf("the hub has lost files of its own that the mirror has: %d", lacking),
			Advice: "Have the node sync. If it is gone for good, `satchel node revoke NAME` makes rejects of that work.",
			Since:  survey.Found,
		})
	}
	return err
}
