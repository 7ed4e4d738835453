package distribute

import (
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/txfile"
)

func only(nodes ...engine.NodeID) *access.Audience { return &access.Audience{Nodes: nodes} }

func allBut(nodes ...engine.NodeID) *access.Audience {
	return &access.Audience{Nodes: nodes, Except: true}
}

func TestPiecesGoToTheAttachedIncarnationsInTheirAudience(t *testing.T) {
	recipients := []*recipient{
		{incarnation: &ledger.Incarnation{Node: 1, ID: 10}},
		{incarnation: &ledger.Incarnation{Node: 1, ID: 11}},
		{incarnation: &ledger.Incarnation{Node: 2, ID: 20, NeedsRefresh: true}},
		{incarnation: &ledger.Incarnation{Node: 3, ID: 30}},
	}
	for _, c := range []struct {
		audience *access.Audience
		want     []txfile.Incarnation
	}{
		{only(1), []txfile.Incarnation{10, 11}},
		{only(2, 3, 4), []txfile.Incarnation{30}},
		{allBut(), []txfile.Incarnation{10, 11, 30}},
		{allBut(1), []txfile.Incarnation{30}},
	} {
		p := &piece{audience: c.audience}
		addressPieces([]*piece{p}, recipients)
		var got []txfile.Incarnation
		for _, r := range p.recipients {
			got = append(got, r.incarnation.ID)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("a piece for %+v goes to %v, want %v", *c.audience, got, c.want)
		}
	}
}

func TestWhichPiecesAreInline(t *testing.T) {
	for name, c := range map[string]struct {
		piece      piece
		recipients int
		inlineSize int64
		want       bool
	}{
		"tiny, for many":         {piece{audience: allBut(), size: tinyPiece}, 1000, 0, true},
		"small, for many":        {piece{audience: allBut(), size: tinyPiece + 1}, 1000, 0, false},
		"the most for two":       {piece{audience: allBut(), size: maxExtraCopies}, 2, 0, true},
		"too large for two":      {piece{audience: allBut(), size: maxExtraCopies + 1}, 2, 0, false},
		"the most for one":       {piece{audience: allBut(), size: maxInline}, 1, 0, true},
		"for a file that's full": {piece{audience: allBut(), size: 1}, 1, maxInline, false},
		"a recipient's own":      {piece{size: 1}, 1, 0, false},
	} {
		c.piece.recipients = slices.Repeat([]*recipient{{inlineSize: c.inlineSize}}, c.recipients)
		if got := c.piece.fitsInline(); got != c.want {
			t.Errorf("%s: inline is %v, want %v", name, got, c.want)
		}
	}
}
