package console

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/txfile"
)

type explainPage struct {
	Tables  []office.TableHealth
	Holding *office.Holding
	// Explanation is nil for an earlier cycle, and for a row that the hub no longer has.
	Explanation *office.Explanation
	Error       string
}

// showExplanation shows which nodes hold the row that the query names, and why.
func (req *request) showExplanation() error {
	health, err := req.hub.Health(req.ctx)
	if err != nil {
		return err
	}
	page := explainPage{Tables: health.Tables}
	var failure error
	if req.query("table") != "" {
		page.Holding, page.Explanation, failure = req.explainRow()
	}
	var status int
	status, page.Error = formFailure(failure)
	return req.render(status, "explain", "Who holds a row", page)
}

// explainRow looks up the row that the query names, for the fields of an explainPage.
func (req *request) explainRow() (*office.Holding, *office.Explanation, error) {
	table := req.query("table")
	key := req.r.URL.Query().Get("key") // spaces around it may belong to it
	cycle, err := req.queriedCycle()
	if err != nil {
		return nil, nil, err
	}
	holding, err := req.hub.Routing.Holders(req.ctx, cycle, table, key)
	if err != nil {
		return nil, nil, err
	}
	if cycle != 0 {
		return &holding, nil, nil
	}
	explanation, err := req.hub.Routing.Explain(req.ctx, table, key)
	if errors.Is(err, office.ErrNotFound) && len(holding.Leaving) > 0 {
		return &holding, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	return &holding, &explanation, nil
}

// queriedCycle returns the cycle that the query names, or 0.
func (req *request) queriedCycle() (txfile.Cycle, error) {
	cycle, err := strconv.ParseUint(cmp.Or(req.query("cycle"), "0"), 10, 63)
	if err != nil {
		return 0, badForm("Give the number of a cycle, or leave it empty.")
	}
	return txfile.Cycle(cycle), nil
}
