package node

import (
	"context"
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// survey is what post-comms finds out about a chain's reloads and digests before it takes the write lock: which
// rows need no write. Under the lock, it deals only with the others.
//
// A row is settled if the hub's copy equals the row in the table or is left out as kept, that row agrees with its
// checksums, and no earlier change in the chain touches it. The checksums show that the row is as of the node's last
// cycle. Whatever the application does to it later, taking back the pending work makes it so again.
// A survey therefore needs no snapshot. It reads in short statements, which keep no writer waiting in
// any journal mode.
type survey struct {
	// cycle and schemaVersion are the node's and the database's, as of the start of the survey.
	cycle         txfile.Position
	schemaVersion int64
	// remainders has what is left to do of each download with reloads.
	remainders map[*download]*remainder
	// digests has an entry for each download that asks for digests.
	digests map[*download]*surveyedDigests
	// unsettled has every row that the surveyed downloads may write.
	unsettled *rowList
}

// remainder is a download without its settled rows.
type remainder struct {
	changes *spool.Changes
	// settled counts the changes that are left out.
	settled int
	// unsent has all the rows within the reloads that the node may hold and the hub may not have sent.
	unsent *rowList
	// wanted marks, by their places in changes, the rows that the download's Added marks.
	wanted protocol.Bitmap
	// settledKept has, for each table in the download's Kept, the digests of the settled rows that it leaves out.
	settledKept map[txfile.TableID]*protocol.Digester
}

// surveyReloads surveys a chain. It returns nil if post-comms must go through all rows anyway, or
// through none. The caller closes the survey.
func (n *Node) surveyReloads(ctx context.Context, chain []*download) (*survey, error) {
	if !n.canSurvey(chain) {
		return nil, nil
	}
	version, err := n.db.SchemaVersion()
	if err != nil {
		return nil, err
	}
	verified, err := n.db.Verified()
	if err != nil {
		return nil, err
	}
	if !verified.Checksums || verified.SchemaChanged {
		return nil, nil
	}
	s := &survey{
		cycle:         n.state.Cycle,
		schemaVersion: version,
		remainders:    map[*download]*remainder{},
		digests:       map[*download]*surveyedDigests{},
		unsettled:     newRowList(),
	}
	readErr := s.read(ctx, n, chain)
	current, err := s.isCurrent(n)
	if current && err == nil && readErr == nil {
		return s, nil
	}
	s.close()
	if !current && !errors.Is(readErr, errRestart) { // a change of the schema may be why reading has failed
		return nil, err
	}
	return nil, errors.Join(readErr, err)
}

// canSurvey reports whether a chain has anything to survey, and whether ids and keys name the same rows throughout it.
func (n *Node) canSurvey(chain []*download) bool {
	if !slices.ContainsFunc(chain, (*download).concernsAllRows) {
		return false
	}
	if n.state.Adopt || slices.ContainsFunc(n.schema.Tables, hasCustomKey) {
		return false
	}
	return !slices.ContainsFunc(chain, func(d *download) bool {
		repeatsSchema := d.control.Refresh && n.schema.Equal(d.control.Schema)
		reshapes := d.control.Schema != nil && !repeatsSchema
		return reshapes || d.control.ByNames
	})
}

// hasCustomKey reports whether only the application's collation can tell if two keys of a table are one.
func hasCustomKey(t *schema.Table) bool {
	return slices.ContainsFunc(t.Key, func(c int) bool { return t.Columns[c].Kind().HasCustomCollation() })
}

// reloads reports whether the download has reloads.
func (d *download) reloads() bool { return d.control.Refresh || len(d.control.Reloads) > 0 }

// concernsAllRows reports whether the download has post-comms look at rows that it does not change.
func (d *download) concernsAllRows() bool { return d.reloads() || d.asksForDigests() }

// read goes through the chain, up to its last download that concerns all rows.
func (s *survey) read(ctx context.Context, n *Node, chain []*download) error {
	for ; slices.ContainsFunc(chain, (*download).concernsAllRows); chain = chain[1:] {
		d := chain[0]
		if err := s.readDownload(ctx, n, d); err != nil {
			return err
		}
		if !d.asksForDigests() {
			continue
		}
		if err := s.readDigests(ctx, n, d); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) readDownload(ctx context.Context, n *Node, d *download) error {
	if !d.reloads() {
		return n.inbox.eachChange(d, func(c txfile.Change) error {
			s.unsettled.addChanged(n.schema, c)
			return ctx.Err()
		})
	}
	s.remainders[d] = &remainder{
		changes:     spool.NewChanges(),
		unsent:      newRowList(),
		settledKept: map[txfile.TableID]*protocol.Digester{},
	}
	return newReloadSurveyor(ctx, n, d, s).run()
}

// isCurrent reports whether the node's cycle and its database's schema are still those that were surveyed.
func (s *survey) isCurrent(n *Node) (bool, error) {
	version, err := n.db.SchemaVersion()
	return version == s.schemaVersion && n.state.Cycle == s.cycle, err
}

// close frees the spools. s may be nil.
func (s *survey) close() {
	if s == nil {
		return
	}
	for _, r := range s.remainders {
		r.changes.Close()
	}
}

// checkSurvey drops the survey unless it still holds. It comes after the cut of the log. The survey
// does not hold if a write was not logged, in a row that is taken back or that a refresh leaves unsettled.
func (p *postComms) checkSurvey(chain []*download) error {
	if p.survey == nil {
		return nil
	}
	current, err := p.survey.isCurrent(p.node)
	if err != nil {
		return err
	}
	if !current {
		p.survey = nil
		return nil
	}
	rows := newRowList()
	if slices.ContainsFunc(chain, func(d *download) bool { return d.control.Refresh }) {
		rows = p.survey.unsettled.clone()
	}
	search := newUnloggedSearch(p.node)
	defer search.close()
	found, err := search.findsAnyAmong(rows)
	if found {
		p.survey = nil
	}
	return err
}

// restartWithoutSurvey has post-comms start again, because settled rows may have changed.
func (p *postComms) restartWithoutSurvey() error {
	p.exclusions.noSurvey = true
	return errRestart
}

// remainderOf returns what the survey or a fill has left of a download, or nil if all of it must be applied.
func (p *postComms) remainderOf(d *download) *remainder {
	if p.fill != nil && p.fill.download == d {
		return p.fill.rest
	}
	if p.survey == nil {
		return nil
	}
	return p.survey.remainders[d]
}
