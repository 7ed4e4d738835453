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

// enrolPage has the form's fields, as they were typed.
type enrolPage struct {
	Names, Params, Expires string
	Error                  string
}

// showEnrol fills the form from the node that the query names, if any, so that its new ticket keeps its parameters.
func (req *request) showEnrol() error {
	page := enrolPage{Names: req.query("node"), Expires: "7d"}
	if page.Names != "" {
		status, err := req.hub.Status(req.ctx)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(status.Nodes, func(n office.NodeStatus) bool { return n.Name == page.Names })
		if at >= 0 {
			page.Params = strings.Join(spellParams(status.Nodes[at].Params), "\n")
		}
	}
	return req.render(http.StatusOK, "enrol", "Enrol nodes", page)
}

type ticketsPage struct {
	Tickets  []office.Ticket
	Warnings []error
}

// CSV returns the tickets as a data: URL, because the hub does not keep them for a later request.
func (p ticketsPage) CSV() (template.URL, error) {
	rows := [][]string{{"name", "ticket", "expires"}}
	for _, t := range p.Tickets {
		rows = append(rows, []string{t.Node, t.Text, t.Expires.Format(time.RFC3339)})
	}
	file := bytes.NewBufferString("\ufeff") // so that spreadsheets read it as UTF-8
	if err := csv.NewWriter(file).WriteAll(rows); err != nil {
		return "", err
	}
	return template.URL("data:text/csv;base64," + base64.StdEncoding.EncodeToString(file.Bytes())), nil
}

// enrol issues a ticket for each node of the posted form, and shows the tickets.
func (req *request) enrol() error {
	form := enrolPage{Names: req.posted("names"), Params: req.posted("params"), Expires: req.posted("expires")}
	page, err := req.issueTickets(form)
	if err != nil {
		var status int
		status, form.Error = formFailure(err)
		return req.render(status, "enrol", "Enrol nodes", form)
	}
	return req.render(http.StatusOK, "tickets", "Tickets", page)
}

func (req *request) issueTickets(form enrolPage) (page ticketsPage, err error) {
	validFor, ok := rules.ParseDuration(strings.TrimSpace(form.Expires))
	if !ok {
		return page, badForm("%q is not a duration such as 7d or 12h.", form.Expires)
	}
	list, err := req.readRoster(form)
	if err != nil {
		return page, err
	}
	page.Warnings = append(list.Warnings, req.hub.Nodes.ParamWarnings(list.Nodes, true)...)
	err = req.audited("node add --ticket", list.String(), func() (err error) {
		page.Tickets, err = req.hub.Nodes.IssueTicketsEach(req.ctx, validFor, list.Nodes)
		return err
	})
	return page, err
}

// readRoster returns the nodes of the form's file, and those that the form names, with the form's parameters.
func (req *request) readRoster(form enrolPage) (roster.Roster, error) {
	params, err := roster.ParseLines(form.Params)
	if err != nil {
		return roster.Roster{}, err
	}
	list, err := req.readRosterFile()
	if err != nil {
		return roster.Roster{}, err
	}
	list.Add(strings.Fields(strings.ReplaceAll(form.Names, ",", " "))...)
	if err := list.GiveAll(params); err != nil {
		return roster.Roster{}, err
	}
	return list, nil
}

// readRosterFile returns the nodes of the uploaded file, or none if there is no file.
func (req *request) readRosterFile() (roster.Roster, error) {
	file, _, err := req.r.FormFile("file")
	if errors.Is(err, http.ErrMissingFile) || errors.Is(err, http.ErrNotMultipart) {
		return roster.Roster{}, nil
	}
	if err != nil {
		return roster.Roster{}, err
	}
	defer file.Close()
	return roster.Read(file, roster.Options{Params: req.hub.Nodes.ParamNames()})
}
