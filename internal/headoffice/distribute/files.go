package distribute

import (
	"bytes"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// writeFiles stores a file for each recipient that has anything to get.
func (d *Distribution) writeFiles() error {
	var reloads []protocol.Reload
	for _, t := range d.plan.Tables {
		if t.Reload {
			reloads = append(reloads, protocol.Reload{Table: t.ID})
		}
	}
	for _, r := range d.recipients {
		if err := d.serve(r, reloads); err != nil {
			return err
		}
	}
	return nil
}

// serve stores a recipient's files and its incarnation. reloads has the tables that every node gets anew.
func (d *Distribution) serve(r *recipient, reloads []protocol.Reload) error {
	if err := d.writeMissed(r); err != nil {
		return err
	}
	i := r.incarnation
	hasNews := len(r.pieces) > 0 || len(reloads) > 0 || i.SentSchema != d.plan.Node.Version || d.lacksTerms(i)
	if i.NeedsFile || hasNews && !i.Detached() {
		if err := d.writeFile(r, reloads); err != nil {
			return err
		}
	}
	return d.finishServing(r, d.cycle())
}

// writeFile stores a recipient's file of this cycle.
func (d *Distribution) writeFile(r *recipient, reloads []protocol.Reload) error {
	i := r.incarnation
	header, onlyRows, err := d.buildHeader(r, reloads)
	if err != nil {
		return err
	}
	name := mailbox.Name(header.Address, header.Position)
	file := ledger.File{Name: name, Position: header.Position, Notice: i.LastNoticeSent}
	var inline []*piece
	for _, p := range r.pieces {
		if p.segment == nil {
			inline = append(inline, p)
			continue
		}
		header.Segments = append(header.Segments, *p.segment)
		file.Segments = append(file.Segments, mailbox.SegmentName(*p.segment))
	}
	file.Content, err = sealFile(d.state.Key(i.Name, i.ID), header, inline)
	if err != nil {
		return err
	}
	d.record.Files++
	d.record.Bytes += int64(len(file.Content))
	d.record.Up.Add(i.Tally)
	i.RecordFileSent(header.Position, r.hasMoreNotices)
	recordUnanswered(i, header, file, onlyRows)
	r.gotFile = true
	if err := d.ledger.Files().Save(i, file); err != nil {
		return err
	}
	if header.Version < txfile.Version {
		return d.writeUpgradeFile(i)
	}
	return nil
}

// sealFile returns the encrypted content of a file whose body is the pieces.
func sealFile(key txfile.Key, header txfile.Header, body []*piece) ([]byte, error) {
	var content bytes.Buffer
	sealer, err := txfile.Seal(&content, key, header)
	if err != nil {
		return nil, err
	}
	for _, p := range body {
		if err := p.copyTo(sealer); err != nil {
			return nil, err
		}
	}
	if err := sealer.Close(); err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

// writeUpgradeFile stores the file that makes a node of an earlier format tell its user to upgrade.
func (d *Distribution) writeUpgradeFile(i *ledger.Incarnation) error {
	at := txfile.Position{Number: protocol.UpgradeCycle, ID: d.record.ID}
	header := txfile.Header{Address: i.Address(d.state.Hub), Position: at, Previous: at}
	content, err := sealFile(d.state.Key(i.Name, i.ID), header, nil)
	if err != nil {
		return err
	}
	file := ledger.File{Name: mailbox.Name(header.Address, at), Position: at, Content: content}
	return d.ledger.Files().SaveUpgrade(i, file)
}

// buildHeader returns the header of a recipient's file, with its control part but without its segments.
// It also reports whether the file can be merged with others.
func (d *Distribution) buildHeader(r *recipient, reloads []protocol.Reload) (txfile.Header, bool, error) {
	i := r.incarnation
	header := txfile.Header{
		Address:  i.Address(d.state.Hub),
		Version:  max(i.Format, 1),
		Position: d.record.Position,
		Previous: i.LastSent,
		Ack:      i.Up,
	}
	// Until its refresh, a node is told only how far its files have got. A verdict
	// without its rows would take the node's work out of its tables.
	control := protocol.Down{Restored: i.Next.Restored, Skips: i.Next.Skips}
	if !awaitsRefresh(i) {
		var err error
		control, err = d.takeControl(r, reloads)
		if err != nil {
			return txfile.Header{}, false, err
		}
		header.Txs = i.Txs
		header.Schema = d.plan.Node.Version
	}
	if i.Format > 1 && i.Epoch != d.state.Epoch() {
		control.Epoch = d.state.Epoch()
	}
	if control.Refresh {
		d.record.Refreshes++
	}
	control.Acknowledged = i.Acked.Cycle()
	control.Partial = i.Partial
	control.OwnWork = r.ownWork()
	control.WantsWhole = i.WantedWhole
	control.WantsFork = i.Incomplete
	control.BringsOldRows = slices.ContainsFunc(r.pieces, func(p *piece) bool { return p.hasOldRows })
	header.Control = protocol.Encode(control)
	needsOwnCycle := slices.ContainsFunc(r.pieces, func(p *piece) bool { return p.needsOwnCycle })
	return header, i.Format > 1 && !needsOwnCycle && hasOnlyRows(control), nil
}

// takeControl gathers all that a recipient's file carries beside rows, and records in the incarnation that it is sent.
func (d *Distribution) takeControl(r *recipient, reloads []protocol.Reload) (protocol.Down, error) {
	i := r.incarnation
	node, err := d.ledger.Nodes().ByName(i.Name)
	if err != nil {
		return protocol.Down{}, err
	}
	if i.NeedsRefresh {
		reloads = d.reloadsForRefresh(i, reloads)
		i.BeginRefresh(d.cycle(), d.config.Now())
	}
	if err := Grant(d.config, d.ledger, node, i); err != nil {
		return protocol.Down{}, err
	}
	control := i.Next
	control.Kept = r.kept
	control.Added = r.changedSums
	control.Reloads = slices.Concat(reloads, control.Reloads)
	lastSent := i.LastSent.Cycle()
	d.state.Bulletin.AddTo(&control, lastSent)
	if i.NeedsRefresh || d.state.LastEnded.At > lastSent {
		control.EndedKeys = d.state.SealedEnded()
	}
	if i.NeedsDigests {
		control.Digests = r.digests
	}
	if i.SentSchema != d.plan.Node.Version {
		control.Schema = d.plan.Node
	}
	if i.Retain != d.config.Retain {
		control.Retain = d.config.Retain
	}
	if i.LastNoticeSent < node.LastNotice {
		control.Notices, err = d.takeNotices(node, i)
		if err != nil {
			return protocol.Down{}, err
		}
		r.hasMoreNotices = i.LastNoticeSent < node.LastNotice
	}
	if err := d.addForHubHalf(&control, node, i); err != nil {
		return protocol.Down{}, err
	}
	if err := d.addNewsFromAbove(&control, node, i); err != nil {
		return protocol.Down{}, err
	}
	i.MarkNextSent(d.plan.Node.Version, d.config.Retain)
	return control, nil
}

// addForHubHalf gives a control part what its node needs as a branch, whether or not it is one yet.
func (d *Distribution) addForHubHalf(control *protocol.Down, node *ledger.Node, i *ledger.Incarnation) (err error) {
	if d.lacksTerms(i) {
		control.Terms = d.plan.Terms
		control.BranchSecret = d.state.BranchSecret(node)
		i.SentTerms = d.plan.TermsDigest
	}
	if control.Refresh && i.Rejoined && !control.Restored {
		control.Relayed, err = d.ledger.Relayed().ListFor(i.Name)
	}
	return err
}

// lacksTerms reports whether an incarnation's next file must have the terms. They go with every schema, and so with
// every refresh.
func (d *Distribution) lacksTerms(i *ledger.Incarnation) bool {
	return i.Format > 1 && (i.SentTerms != d.plan.TermsDigest || i.SentSchema != d.plan.Node.Version)
}

// reloadsForRefresh returns the reloads that go with an incarnation's refresh, given the cycle's own reloads.
// The node overwrites the tables that they leave out.
func (d *Distribution) reloadsForRefresh(i *ledger.Incarnation, ofCycle []protocol.Reload) []protocol.Reload {
	if !i.RefreshRepairs() {
		return nil
	}
	reloads := slices.Clone(ofCycle)
	for _, t := range d.plan.Tables {
		reloads = append(reloads, protocol.Reload{Table: t.ID, Compare: protocol.Repair})
	}
	return reloads
}
