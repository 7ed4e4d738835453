package ledger

import (
	"bytes"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// The changes of rejects that were selected together are mostly read one after another, and are mostly small.
// So one query reads those of a page of rejects. Changes are never altered, so a page cannot go stale.
const (
	rejectsPerPage = 64
	// maxPagedBytes bounds the changes of a reject that is read with its page.
	maxPagedBytes = 16 << 10
)

// changePages reads the changes of the rejects that one query has found. It holds one page at a time.
type changePages struct {
	// ids are those of the rejects, in ascending order.
	ids []int64
	// small has the stored changes of the small rejects on page number current. It is nil until a page is read.
	current int
	small   map[int64][]byte
}

// Changes returns the changes of a reject, as its node wrote them.
func (s RejectStore) Changes(r *Reject) Changes {
	id, pages := r.ID, r.pages
	return func(yield func([]txfile.Change, error) bool) {
		content, err := pages.contentOf(s.db, id)
		switch {
		case err != nil:
			yield(nil, err)
		case content != nil:
			txfile.Read(bytes.NewReader(content))(yield)
		default:
			const sql = "SELECT content FROM satchel_reject_parts WHERE reject = ? AND part = ?"
			txfile.Read(&partReader{db: s.db, sql: sql, owner: id})(yield)
		}
	}
}

// contentOf returns the stored changes of a reject, or nil if the reject is large or is on none of the pages.
func (p *changePages) contentOf(db engine.Ledger, id int64) ([]byte, error) {
	if p == nil {
		return nil, nil
	}
	at, listed := slices.BinarySearch(p.ids, id)
	if !listed {
		return nil, nil
	}
	if page := at / rejectsPerPage; p.small == nil || page != p.current {
		if err := p.read(db, page); err != nil {
			return nil, err
		}
	}
	return p.small[id], nil
}

func (p *changePages) read(db engine.Ledger, page int) error {
	const sql = `SELECT reject, content FROM satchel_reject_parts p
		WHERE octet_length(content) <= ? AND reject IN (%s)
			AND (SELECT max(part) FROM satchel_reject_parts WHERE reject = p.reject) = 0`
	small := map[int64][]byte{}
	query := func(sql string, args []any) error {
		return db.Query(sql, func(row []any) error {
			small[row[0].(int64)] = row[1].([]byte)
			return nil
		}, args...)
	}
	first := page * rejectsPerPage
	ids := p.ids[first:min(first+rejectsPerPage, len(p.ids))]
	if err := inChunks(ids, sql, query, maxPagedBytes); err != nil {
		return err
	}
	p.current, p.small = page, small
	return nil
}
