package distribute

import (
	"bytes"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// writeFiles gives each recipient with anything to hear its file.
func (cy *cycle) writeFiles() error {
	var reloads []protocol.Reload
	for _, t := range cy.Plan.Tables {
		if t.Reload {
			reloads = append(reloads, protocol.Reload{Table: t.ID})
		}
	}
	for _, r := range cy.recipients {
		if r.NeedsFile || !r.Detached() && (len(r.pieces) > 0 || len(reloads) > 0 || r.SentSchema != cy.Plan.Node.Version) {
			if err := cy.writeFile(r, reloads); err != nil {
				return err
			}
		}
	}
	if cy.Seeds == nil {
		return nil
	}
	cy.Seeds.Raised = map[string][]protocol.Raised{}
	for _, i := range cy.Seeds.Incarnations {
		cy.Seeds.Raised[i.Name] = i.Next.Raised
		i.RecordEpoch(cy.state.Epoch())
		i.Seed(cy.record.Position, cy.Plan.Node.Version, cy.Retain)
		if err := cy.ledger.Incarnations().Save(i); err != nil {
			return err
		}
	}
	return nil
}

func (cy *cycle) writeFile(r *recipient, reloads []protocol.Reload) error {
	header := txfile.Header{Address: r.Address(cy.state.Hub), Position: cy.record.Position, Previous: r.LastSent, Ack: r.Up}
	header.Version = max(r.Format, 1)
	// Until its refresh, a node hears only how far its files have got. A verdict
	// without its rows would take the node's work out of its tables.
	control := protocol.Down{Restored: r.Next.Restored, Skips: r.Next.Skips}
	if !r.NeedsRefresh || r.Refreshing() {
		var err error
		control, err = cy.control(r, reloads)
		if err != nil {
			return err
		}
		header.Txs, header.Schema = r.Txs, cy.Plan.Node.Version
	}
	if r.Format > 1 && r.Epoch != cy.state.Epoch() {
		control.Epoch = cy.state.Epoch()
	}
	control.Heard, control.Partial = r.Acked.Number, r.Partial
	control.Brings = slices.ContainsFunc(r.pieces, func(p *piece) bool { return p.brings })
	header.Control = protocol.Encode(control)

	file := ledger.File{Name: mailbox.Name(header.Address, header.Position), Position: header.Position, Notice: r.LastNoticeSent}
	for _, p := range r.pieces {
		if p.segment != nil {
			header.Segments, file.Segments = append(header.Segments, *p.segment), append(file.Segments, mailbox.SegmentName(*p.segment))
		}
	}
	var content bytes.Buffer
	sealer, err := txfile.Seal(&content, cy.state.Key(r.Name, r.ID), header)
	for _, p := range r.pieces {
		if err == nil && p.segment == nil {
			err = p.copyTo(sealer)
		}
	}
	if err == nil {
		err = sealer.Close()
	}
	if err != nil {
		return err
	}
	file.Content = content.Bytes()
	cy.record.Files++
	cy.record.Bytes += int64(content.Len())
	cy.record.Up.Add(r.Tally)
	r.RecordFileSent(header.Position, r.untold)
	if err := cy.ledger.Files().Save(r.Incarnation, file); err != nil {
		return err
	}
	if header.Version < txfile.Version {
		if err := cy.writeUpgradeFile(r); err != nil {
			return err
		}
	}
	return cy.ledger.Incarnations().Save(r.Incarnation)
}

// writeUpgradeFile has a recipient of an earlier format tell its user to upgrade.
func (cy *cycle) writeUpgradeFile(r *recipient) error {
	at := txfile.Position{Number: protocol.UpgradeCycle, ID: cy.record.ID}
	header := txfile.Header{Address: r.Address(cy.state.Hub), Position: at, Previous: at}
	var content bytes.Buffer
	sealer, err := txfile.Seal(&content, cy.state.Key(r.Name, r.ID), header)
	if err != nil {
		return err
	}
	if err := sealer.Close(); err != nil {
		return err
	}
	file := ledger.File{Name: mailbox.Name(header.Address, at), Position: at, Content: content.Bytes()}
	return cy.ledger.Files().SaveUpgrade(r.Incarnation, file)
}

// control gathers all that a recipient is to hear beside rows.
func (cy *cycle) control(r *recipient, reloads []protocol.Reload) (protocol.Down, error) {
	node, err := cy.ledger.Nodes().ByName(r.Name)
	if err != nil {
		return protocol.Down{}, err
	}
	if r.NeedsRefresh {
		reloads = cy.refreshReloads(r, reloads)
		r.BeginRefresh(cy.record.Number, cy.Now())
	}
	if err := Grant(cy.ledger, cy.Plan, node, r.Incarnation, cy.Warn); err != nil {
		return protocol.Down{}, err
	}
	control := r.Next
	control.Added = r.added
	control.Reloads = slices.Concat(reloads, control.Reloads)
	cy.state.Bulletin.AddTo(&control, r.LastSent.Number)
	if r.NeedsRefresh || cy.state.LastEnded.At > r.LastSent.Number {
		control.Ended = cy.state.SealedEnded()
	}
	if r.NeedsDigests {
		control.Digests = r.digests
	}
	if r.SentSchema != cy.Plan.Node.Version {
		control.Schema = cy.Plan.Node
	}
	if r.Retain != cy.Retain {
		control.Retain = cy.Retain
	}
	if r.LastNoticeSent < node.LastNotice {
		control.Notices, err = cy.notices(node, r)
		if err != nil {
			return control, err
		}
		r.untold = r.LastNoticeSent < node.LastNotice
	}
	r.MarkNextSent(cy.Plan.Node.Version, cy.Retain)
	return control, nil
}
