package console

import (
	"bytes"
	"errors"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/satchel/satchel/hub"
)

// templates has each page with the layout and the shared parts. They are never
// run themselves: a request runs a clone that has its own functions.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(formats).Funcs(new(rendering).funcs()).
		ParseFS(files, "pages/layout.html", "pages/parts.html"))
	names, _ := fs.Glob(files, "pages/*.html")
	pages := map[string]*template.Template{}
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return pages
})

// frame is what the layout shows around a page.
type frame struct {
	Title, Section, Operator, Notice string
	Page                             any
}

// sections has the tab of each page that is not its own.
var sections = map[string]string{"node": "fleet", "reject": "rejects", "outcomes": "rejects"}

// render writes a page. If the request asks to download one of the values that
// the page shows cut, it writes that instead.
func (v *visit) render(status int, page, title string, data any) error {
	t, err := templates()[page].Clone()
	if err != nil {
		return err
	}
	f := frame{Title: title, Section: page, Operator: v.session.name, Page: data}
	if section, ok := sections[page]; ok {
		f.Section = section
	}
	v.sessions.edit(v.session.id, func(s *session) { f.Notice, s.notice = s.notice, "" })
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
		return problem{http.StatusNotFound, "That value has changed, or is no longer on this page. Go back, and load the page again."}
	default:
		header.Set("Content-Type", "text/html; charset=utf-8")
	}
	v.w.WriteHeader(status)
	_, _ = v.w.Write(content) // the browser has gone
	return nil
}

func (v *visit) fail(err error) {
	status := statusOf(err)
	title := map[int]string{http.StatusUnauthorized: "You are not signed in", http.StatusNotFound: "Not found"}[status]
	if title == "" {
		title = "That did not work"
	}
	if err := v.render(status, "problem", title, struct{ Title, Text string }{title, err.Error()}); err != nil {
		http.Error(v.w, err.Error(), http.StatusInternalServerError)
	}
}

func statusOf(err error) int {
	if p, ok := errors.AsType[problem](err); ok {
		return p.status
	} else if errors.Is(err, hub.ErrNotFound) {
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
