package apply

import (
	"bytes"
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// This file follows a node that calls after an absence.

// endSilence records that the node has called. If cycles have passed it over, the next one makes up for them.
func (in *intake) endSilence() (err error) {
	var lastDeferred txfile.Cycle
	if in.incarnation.Silence.Served != 0 {
		lastDeferred, err = in.ledger.Deferred().LastCycle()
	}
	in.incarnation.EndSilence(lastDeferred)
	return err
}

// findSentFile reports whether the hub has sent the incarnation a file at a position, and has not withdrawn it.
// The file may since have been merged into a later one. findSentFile also returns the id of the file's last notice.
func (in *intake) findSentFile(at txfile.Position) (sent bool, lastNotice int64, err error) {
	i, files := in.incarnation, in.ledger.Files()
	sent, lastNotice, err = files.Sent(i, at)
	if err != nil || sent {
		return sent, lastNotice, err
	}
	merged, err := files.Spanning(i, at.Cycle())
	if err != nil || merged == nil {
		return false, 0, err
	}
	replaced, err := in.replacedBy(merged)
	if err != nil && !errors.Is(err, txfile.ErrDamaged) {
		return false, 0, err
	}
	if !slices.Contains(replaced, at) {
		return false, 0, nil
	}
	return true, merged.Notice, files.MarkAppliedThrough(i, at.Cycle())
}

// replacedBy returns the positions of the files that were merged into a file.
func (in *intake) replacedBy(f *ledger.File) (protocol.Positions, error) {
	key := in.session.State.Key(in.incarnation.Name, in.incarnation.ID)
	keyFor := func(txfile.Address) (txfile.Key, error) { return key, nil }
	header, _, err := txfile.Open(bytes.NewReader(f.Content), keyFor)
	if err != nil {
		return nil, err
	}
	var control protocol.Down
	if err := protocol.Decode(header.Control, &control); err != nil {
		return nil, err
	}
	return control.Replaced(), nil
}
