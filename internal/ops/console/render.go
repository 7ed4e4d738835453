package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// templates has each page with the layout and the shared parts. They are never
// run themselves: a request runs a clone that has its own functions.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(formats).Funcs(new(rendering).funcs()).
		ParseFS(files, "pages/layout.html", "pages/*parts.html"))
	names, _ := fs.Glob(files, "pages/*.html")
	pages := map[string]*template.Template{}
	for _, name := range names {
		page := template.Must(shared.Clone())
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(page.ParseFS(files, name))
	}
	return pages
})

// frame is what the layout shows around a page.
type frame struct {
	Title, Section, Operator, Notice string
	Role                             office.Role
	Styles                           []string
	Page                             any
}

var styles, _ = fs.Glob(files, "static/*.css") // only a bad pattern fails

// sections has the tab of each page that is not its own.
var sections = map[string]string{
	"node": "fleet", "selection": "fleet", "enrol": "fleet", "tickets": "fleet",
	"reject": "rejects", "outcomes": "rejects", "password": "operators",
}

// render writes a page. If the request asks to download one of the values that
// the page shows cut, it writes that instead.
func (v *visit) render(status int, page, title string, data any) error {
	// A page may hold the error of a request that was given up, in a driver's words.
	if cause := context.Cause(v.r.Context()); cause != nil && status >= http.StatusBadRequest && page != "problem" {
		return cause
	}
	t, err := templates()[page].Clone()
	if err != nil {
		return err
	}
	f := frame{Title: title, Section: page, Operator: v.session.name, Role: v.session.role, Styles: styles, Page: data}
	if section, ok := sections[page]; ok {
		f.Section = section
	}
	f.Notice = v.takeNotice()
	r := &rendering{visit: v, wanted: v.query("download")}
	var out bytes.Buffer
	if err := t.Funcs(r.funcs()).Execute(&out, f); err != nil {
		return err
	}
	content, header := out.Bytes(), v.w.Header()
	switch {
	case r.found != nil:
		content = r.found
		header.Set("Content-Type", "application/octet-stream")
		header.Set("Content-Disposition", `attachment; filename="`+r.file+`"`)
	case r.wanted != "" && status == http.StatusOK:
		return problem{http.StatusNotFound,
			"That value has changed, or is no longer on this page. Go back, and load the page again."}
	default:
		header.Set("Content-Type", "text/html; charset=utf-8")
	}
	v.w.WriteHeader(status)
	_, _ = v.w.Write(content) // the browser has gone
	return nil
}

var problemTitles = map[int]string{
	http.StatusForbidden:          "That is not allowed",
	http.StatusNotFound:           "Not found",
	http.StatusServiceUnavailable: "The hub does not answer",
}

// fail shows what went wrong.
func (v *visit) fail(err error) {
	if cause := context.Cause(v.r.Context()); errors.Is(cause, office.ErrUnreachable) {
		err = v.outage()
	} else if cause != nil {
		err = cause
	}
	if errors.Is(err, errSignedOut) {
		err = v.askToSignIn()
		if err == nil {
			return
		}
	}
	status := statusOf(err)
	title := cmp.Or(problemTitles[status], "That did not work")
	if err := v.render(status, "problem", title, struct{ Title, Text string }{title, err.Error()}); err != nil {
		http.Error(v.w, err.Error(), http.StatusInternalServerError)
	}
}

// outage explains a request that was given up because the database went silent.
func (v *visit) outage() error {
	next := "Nothing is lost: the nodes keep their work. Load this page again once the database is back."
	switch {
	case v.acting:
		next = "What you asked for was under way, and may have been done. Look before you ask for it again."
	case v.r.Method == http.MethodPost:
		next = "Nothing was done. Once the database is back, reload this page to send the same form again."
	}
	return problem{http.StatusServiceUnavailable, sentence(office.ErrUnreachable.Error()) + ". " + next}
}

func statusOf(err error) int {
	if p, ok := errors.AsType[problem](err); ok {
		return p.status
	} else if errors.Is(err, office.ErrNotFound) {
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}

// rendering is one run of a template.
type rendering struct {
	*visit
	// wanted is the digest of a value to download, and found and file are that value and its name.
	wanted, file string
	found        []byte
}

func (r *rendering) funcs() template.FuncMap {
	return template.FuncMap{
		"token":     func() string { return r.session.token },
		"may":       func(role office.Role) bool { return r.session.role.Includes(role) },
		"searching": searchFor,
		"query":     func(name string) string { return r.query(name) },
		"posted":    func(name string) string { return r.posted(name) },
		"selecting": r.selecting,
		"here":      r.here,
		"brief":     func(v any) shown { return r.show(v, briefBytes) },
		"full":      func(v any) shown { return r.show(v, fullBytes) },
	}
}

// selecting returns the address of the rejects of a cause, among those that this page has counted.
func (r *rendering) selecting(code string) string {
	if r.r.URL.Path == "/rejects" {
		return r.here("cause", code)
	}
	return "/rejects?cause=" + code
}

// here returns this page's address with some parameters replaced, or if empty, dropped.
func (r *rendering) here(pairs ...string) string {
	query := r.r.URL.Query()
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return strings.TrimSuffix(r.r.URL.EscapedPath()+"?"+query.Encode(), "?")
}
