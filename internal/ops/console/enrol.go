package console

import (
	"bytes"
	"encoding/base64"
	"encoding/csv"
	"errors"
	"html/template"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/ops/roster"
)

func init() {
	routeFor(office.RoleAdmin, "GET /enrol", (*visit).enrolPage)
	routeFor(office.RoleAdmin, "POST /enrol", (*visit).enrol)
}

// enrolPage has the form's fields, as they were typed.
type enrolPage struct {
	Names, Params, Expires string
	Error                  string
}

// enrolPage starts from the node that the query names, if any, so that its new ticket keeps its parameters.
func (v *visit) enrolPage() error {
	page := enrolPage{Names: v.query("node"), Expires: "7d"}
	if page.Names != "" {
		status, err := v.hub.Status(v.r.Context())
		if err != nil {
			return err
		}
		if at := slices.IndexFunc(status.Nodes, func(n office.NodeStatus) bool { return n.Name == page.Names }); at >= 0 {
			page.Params = strings.Join(spellParams(status.Nodes[at].Params), "\n")
		}
	}
	return v.render(http.StatusOK, "enrol", "Enrol nodes", page)
}

type ticketsPage struct {
	Tickets  []office.Ticket
	Warnings []error
}

// CSV returns the tickets as a file, within an address: the hub does not keep them for a later request.
func (p ticketsPage) CSV() (template.URL, error) {
	rows := [][]string{{"name", "ticket", "expires"}}
	for _, t := range p.Tickets {
		rows = append(rows, []string{t.Node, t.Text, t.Expires.Format(time.RFC3339)})
	}
	file := bytes.NewBufferString("\ufeff") // so that spreadsheets read it as UTF-8
	err := csv.NewWriter(file).WriteAll(rows)
	return template.URL("data:text/csv;base64," + base64.StdEncoding.EncodeToString(file.Bytes())), err
}

func (v *visit) enrol() error {
	form := enrolPage{Names: v.posted("names"), Params: v.posted("params"), Expires: v.posted("expires")}
	page, err := v.issueTickets(form)
	if err == nil {
		return v.render(http.StatusOK, "tickets", "Tickets", page)
	}
	var status int
	status, form.Error = refused(err)
	return v.render(status, "enrol", "Enrol nodes", form)
}

func (v *visit) issueTickets(form enrolPage) (page ticketsPage, err error) {
	valid, ok := rules.ParseDuration(strings.TrimSpace(form.Expires))
	if !ok {
		return page, badForm("%q is not a duration such as 7d or 12h.", form.Expires)
	}
	list, err := v.readRoster(form)
	if err != nil {
		return page, err
	}
	page.Warnings = append(list.Warnings, v.hub.Nodes.ParamWarnings(list.Nodes, true)...)
	err = v.auditedPlainly("node add --ticket", list.String(), func() (err error) {
		page.Tickets, err = v.hub.Nodes.IssueTicketsEach(v.r.Context(), valid, list.Nodes)
		return err
	})
	return page, err
}

// readRoster returns the nodes of the form's file, and those that it names.
func (v *visit) readRoster(form enrolPage) (list roster.Roster, err error) {
	params, err := roster.ParseLines(form.Params)
	if err != nil {
		return list, err
	}
	file, _, err := v.r.FormFile("file")
	if err == nil {
		defer file.Close()
		list, err = roster.Read(file, roster.Options{Params: v.hub.Nodes.ParamNames()})
	}
	if err != nil && !errors.Is(err, http.ErrMissingFile) && !errors.Is(err, http.ErrNotMultipart) {
		return list, err
	}
	list.Add(strings.Fields(strings.ReplaceAll(form.Names, ",", " "))...)
	return list, list.GiveAll(params)
}
