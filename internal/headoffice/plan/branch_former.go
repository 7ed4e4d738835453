package plan

import (
	"maps"

	"github.com/satchel/satchel/internal/model/form"
)

// BecomeTop makes the plan of a branch that of a hub at the top, with the rights and merge rules that it has.
// It is for a database that is no longer a node.
func (p *Plan) BecomeTop() {
	p.Depth = 0
	p.Branch = nil
	p.FormerBranch = true
	p.Fresh = true
	maps.DeleteFunc(p.Requests, func(_ string, request *Request) bool { return request.Above })
	for _, t := range p.Tables {
		t.Narrowed = false
		for i := range t.Fields {
			t.Fields[i].DecidedAbove = false
		}
		for i := range t.Columns {
			t.Columns[i].Form = form.Form{}
		}
	}
}
