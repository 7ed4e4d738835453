package console

import (
	"bytes"
	"cmp"
	"context"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// templates has each page, by name, with the layout and the shared parts. These are never
// run themselves: a request runs a clone that has its own functions.
var templates = sync.OnceValue(parseTemplates)

func parseTemplates() map[string]*template.Template {
	shared := template.New("layout.html").Funcs(formatFuncs).Funcs(new(rendering).funcs())
	shared = template.Must(shared.ParseFS(files, "pages/layout.html", "pages/*parts.html"))
	names, _ := fs.Glob(files, "pages/*.html") // only a bad pattern fails
	pages := map[string]*template.Template{}
	for _, name := range names {
		page := template.Must(shared.Clone())
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(page.ParseFS(files, name))
	}
	return pages
}

// layout is the data of layout.html: what is shown around a page.
type layout struct {
	Title string
	// Section names the tab that is marked as the current one.
	Section string
	// Operator and Role are those of the session.
	Operator string
	Role     office.Role
	// Notice is what the previous request has left to be shown.
	Notice string
	Styles []string
	// Page is the data of the page's own template.
	Page any
}

var stylesheets, _ = fs.Glob(files, "static/*.css") // only a bad pattern fails

// sections has the tab of each page that has no tab of its own.
var sections = map[string]string{
	"node": "fleet", "selection": "fleet", "enrol": "fleet", "tickets": "fleet",
	"reject": "rejects", "outcomes": "rejects", "password": "operators",
}

// render runs the template of a page on data, and writes the result. If the request asks to
// download one of the values that the page truncates, it writes that value instead.
func (req *request) render(status int, page, title string, data any) error {
	// If the request was given up, the page may hold the resulting error in a driver's words. Show the cause instead.
	if cause := context.Cause(req.ctx); cause != nil && status >= http.StatusBadRequest && page != "problem" {
		return cause
	}
	t, err := templates()[page].Clone()
	if err != nil {
		return err
	}
	notice := req.takeNotice()
	around := layout{
		Title:    title,
		Section:  cmp.Or(sections[page], page),
		Operator: req.session.name,
		Role:     req.session.role,
		Notice:   notice,
		Styles:   stylesheets,
		Page:     data,
	}
	r := &rendering{req: req, download: download{digest: req.query("download")}}
	var out bytes.Buffer
	if err := t.Funcs(r.funcs()).Execute(&out, around); err != nil {
		return err
	}
	content := out.Bytes()
	header := req.w.Header()
	switch {
	case r.download.content != nil:
		content = r.download.content
		header.Set("Content-Type", "application/octet-stream")
		header.Set("Content-Disposition", `attachment; filename="`+r.download.filename+`"`)
	case r.download.digest != "" && status == http.StatusOK:
		return pageError{http.StatusNotFound,
			"That value has changed, or is no longer on this page. Go back, and load the page again."}
	default:
		header.Set("Content-Type", "text/html; charset=utf-8")
	}
	req.w.WriteHeader(status)
	_, _ = req.w.Write(content) // it fails only if the browser has gone
	return nil
}

// rendering is one run of a template.
type rendering struct {
	req      *request
	download download
}

// funcs returns the template functions that depend on the request. formatFuncs has the others.
func (r *rendering) funcs() template.FuncMap {
	return template.FuncMap{
		"token":    func() string { return r.req.session.token },
		"may":      func(role office.Role) bool { return r.req.session.role.Includes(role) },
		"query":    r.req.query,
		"posted":   r.req.posted,
		"here":     r.currentURL,
		"causeURL": r.causeURL,
		"brief":    func(v any) shownValue { return r.showValue(v, briefBytes) },
		"full":     func(v any) shownValue { return r.showValue(v, fullBytes) },
	}
}

// causeURL returns the address of the rejects of a cause, among those that this page has counted.
func (r *rendering) causeURL(code string) string {
	if r.req.r.URL.Path == "/rejects" {
		return r.currentURL("cause", code)
	}
	return "/rejects?cause=" + code
}

// currentURL returns this page's address with some parameters replaced. pairs has a name,
// then a value, and so on. A parameter whose value is empty is dropped.
func (r *rendering) currentURL(pairs ...string) string {
	address := r.req.r.URL
	query := address.Query()
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return strings.TrimSuffix(address.EscapedPath()+"?"+query.Encode(), "?")
}
