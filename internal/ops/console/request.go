package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/headoffice/office"
)

const (
	// maxFormBytes bounds a request's body. It has room for the ids of a million rejects.
	maxFormBytes = 10 << 20
	// maxNote bounds the characters of a note, which goes into the history of each of those rejects.
	maxNote = 500
	// readTimeout is how long a page that only reads may take, whatever it waits for.
	readTimeout = 30 * time.Second
)

// request is one HTTP request, with all that a handler needs to answer it.
type request struct {
	console *Console
	hub     *office.Hub
	// ctx ends when the browser goes, the hub's database stops answering, or readTimeout passes.
	ctx context.Context
	w   http.ResponseWriter
	r   *http.Request
	// session is the zero value if the browser has none.
	session session
	// changeBegun is set once the handler has begun to change the hub.
	changeBegun bool
}

// serve answers a request, and gives up once the hub's database has stopped answering.
func (c *Console) serve(w http.ResponseWriter, r *http.Request, route route) {
	ctx, stop := c.hub.WhileReachable(r.Context(), c.databaseTimeout)
	defer stop()
	if r.Method != http.MethodPost {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, readTimeout, errReadTimeout)
		defer cancel()
	}
	req := &request{console: c, hub: c.hub, ctx: ctx, w: w, r: r.WithContext(ctx)}
	if err := req.handle(route); err != nil {
		req.showError(err)
	}
}

// handle runs a route's handler, if the request may use it.
func (req *request) handle(route route) error {
	err := req.authorise(route.role)
	if errors.Is(err, errOtherSession) && route.pattern == settleRejectPattern {
		return req.giveFormBack()
	}
	if err != nil {
		return err
	}
	return route.handler(req)
}

// authorise finds the request's session, and checks that it has a role. Of a POST it also
// reads the form, which must carry the session's token.
func (req *request) authorise(role office.Role) error {
	if err := req.findSession(); err != nil {
		return err
	}
	if role != anyone {
		if req.session.name == "" {
			return errSignedOut
		}
		if err := req.requireRole(role); err != nil {
			return err
		}
	}
	if req.r.Method != http.MethodPost {
		return nil
	}
	if err := req.readForm(); err != nil {
		return err
	}
	if req.session.secret != "" && !sameSecret(req.posted("token"), req.session.token) {
		return errOtherSession
	}
	return nil
}

// requireRole fails unless the session has a role, or a higher one.
func (req *request) requireRole(role office.Role) error {
	if req.session.role.Includes(role) {
		return nil
	}
	text := fmt.Sprintf("That takes the role %s, and yours is %s, so nothing was done.", role, req.session.role)
	return pageError{http.StatusForbidden, text}
}

// readForm parses the posted form, and checks its limits.
func (req *request) readForm() error {
	err := parseForm(req.r)
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return errFormTooLarge
	case err != nil:
		return badForm("The form cannot be read (%v), so nothing was done.", err)
	case utf8.RuneCountInString(req.posted("note")) > maxNote:
		return badForm("A note can have %d characters, so nothing was done.", maxNote)
	}
	return nil
}

// parseForm parses a form in either encoding.
func parseForm(r *http.Request) error {
	if err := r.ParseForm(); err != nil {
		return err
	}
	if err := r.ParseMultipartForm(maxFormBytes); !errors.Is(err, http.ErrNotMultipart) {
		return err
	}
	return nil
}

// query returns a parameter of the URL, without the spaces around it.
func (req *request) query(name string) string { return strings.TrimSpace(req.r.URL.Query().Get(name)) }

// posted returns a field of the posted form, as it was sent.
func (req *request) posted(name string) string { return req.r.PostForm.Get(name) }

// redirect sends the browser to a page, which shows the notice once. It returns nil, for a handler to return.
func (req *request) redirect(path, notice string) error {
	if notice != "" {
		req.leaveNotice(notice)
	}
	http.Redirect(req.w, req.r, path, http.StatusSeeOther)
	return nil
}

// allowBrowserCache lets the browser keep the page, so that Back shows it with all that was typed.
func (req *request) allowBrowserCache() { req.w.Header().Set("Cache-Control", "private, no-cache") }
