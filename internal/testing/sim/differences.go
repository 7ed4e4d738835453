package sim

import (
	"bytes"
	"io"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// This file counts the ways in which Satchel sends only a difference, and has the accidents that defeat them.

// The counts of those ways.
const (
	mergedFile      = "sent: a merged file"
	ownWorkFile     = "sent: a reference to a node's own work"
	patchDown       = "sent: a patch to a node"
	patchUp         = "sent: a patch to the hub"
	partialRefresh  = "sent: a refresh that leaves rows out"
	wholeFileWanted = "sent: a call for a file without patches"
	declinedRefresh = "a node declines a refresh"
)

// countFiles counts what is special about the mailbox's files that it has not seen before.
func (w *world) countFiles() {
	for _, pattern := range []string{"mailbox/up/*.sat", "mailbox/down/*/*.sat"} {
		for _, path := range get(filepath.Glob(w.path(pattern))) {
			if w.countedFiles[path] {
				continue
			}
			w.countedFiles[path] = true
			header, body, err := txfile.Open(bytes.NewReader(get(os.ReadFile(path))), w.fileKeys.For)
			if err == nil && header.Position.Number != 0 { // a file may be damaged, or only a note or a notice
				w.countFile(header, body)
			}
		}
	}
}

func (w *world) countFile(header txfile.Header, body io.Reader) {
	isPatched := false
	_ = txfile.Each(txfile.Read(body), func(c txfile.Change) error { // the rest of the file may be damaged
		isPatched = isPatched || c.Patched
		return nil
	})
	found := map[string]bool{patchUp: isPatched}
	if header.Direction == txfile.Down {
		var down protocol.Down
		must(protocol.Decode(header.Control, &down))
		found = map[string]bool{
			mergedFile: down.Merged != nil, ownWorkFile: down.OwnWork != nil, patchDown: isPatched,
			partialRefresh: len(down.Kept) > 0, wholeFileWanted: down.WantsWhole.Number != 0,
		}
	}
	for what, has := range found {
		if has {
			w.count(what)
		}
	}
}

const piecesLost = "pieces lost"

// losePieces has a node and the office revise one large text, and the hub lose or damage the copies that the node's
// patch needs.
func (w *world) losePieces() {
	s := pick(w.dice, w.sites...)
	if w.model.marksLeft() {
		w.siteWriter(s, true).commit(true, (*writer).reviseOldest)
	}
	w.sync(s, "mailbox", "", nil)
	w.cycle(office.CycleOptions{}, nil)
	w.sync(s, "mailbox", "", nil)
	if w.model.marksLeft() {
		w.siteWriter(s, true).commit(true, (*writer).reviseOldest)
	}
	if w.model.marksLeft() {
		w.officeWriter().commit(false, (*writer).reviseAll)
		w.checkHub()
	}
	harm := pick(w.dice, "DELETE FROM satchel_pieces", "UPDATE satchel_pieces SET content = piece")
	w.trace("the hub's copies are harmed: %s", harm)
	w.office.exec(harm)
}

// reviseAll revises the words of each row that has any.
func (wr *writer) reviseAll() {
	for _, h := range wr.held(wr.model.schema.migrating()) {
		if words := h.text("words"); len(words) >= len(largeText) {
			wr.update(h, row{"words": revised(words, wr.tx.mark)}, nil)
		}
	}
}

const lapseBeforeRefresh = "node lapse before a refresh"

// lapseBeforeRefresh restores a node, and has it write past its capture once its refresh is on its way. If the
// refresh leaves out the row that was written, the node must decline it.
func (w *world) lapseBeforeRefresh() {
	const rounds = 4
	s := pick(w.dice, w.sites...)
	exchange := func() {
		w.sync(s, "mailbox", "", nil)
		w.cycle(office.CycleOptions{}, nil)
	}
	w.backUpSite(s)
	w.officeWrites()
	exchange()
	exchange()
	exchange()
	w.restoreSite(s)
	before := w.counted(partialRefresh)
	for range rounds {
		exchange()
		if w.counted(partialRefresh) > before {
			w.lapseAt(s)
			return
		}
	}
}
