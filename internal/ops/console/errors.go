package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// pageError is an error whose text is written for the operator, with the HTTP status that goes with it.
type pageError struct {
	status int
	text   string
}

func (e pageError) Error() string { return e.text }

var (
	errNoSuchPage   = pageError{http.StatusNotFound, "There is no such page."}
	errSignedOut    = pageError{http.StatusUnauthorized, "You are not signed in."}
	errOtherSession = pageError{http.StatusForbidden,
		"That form is not from this session, so nothing was done. Go back, and load the page again."}
	errFormTooLarge = pageError{http.StatusRequestEntityTooLarge,
		"The form is over 10 MiB, so nothing was done. `satchel rejects edit` takes larger values."}
	errReadTimeout = pageError{http.StatusServiceUnavailable,
		"The hub's database or its mailbox has kept this page waiting for 30 seconds. Load it again in a while."}
)

// badForm returns the error for something wrong in a form or a query.
func badForm(format string, args ...any) error {
	return pageError{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

// statusOf returns the HTTP status for an error.
func statusOf(err error) int {
	if explained, ok := errors.AsType[pageError](err); ok {
		return explained.status
	}
	if errors.Is(err, office.ErrNotFound) {
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}

// formFailure returns the status and the text with which a form is shown again after an error. The
// error may be nil. What the hub refuses counts as the form's fault, so the status is never a 5xx.
func formFailure(err error) (status int, text string) {
	if err == nil {
		return http.StatusOK, ""
	}
	return min(statusOf(err), http.StatusUnprocessableEntity), err.Error()
}

type problemPage struct{ Title, Text string }

var problemTitles = map[int]string{
	http.StatusForbidden:          "That is not allowed",
	http.StatusNotFound:           "Not found",
	http.StatusServiceUnavailable: "The hub does not answer",
}

// showError answers a request that has failed. If the request was given up, it shows why, in place of err.
func (req *request) showError(err error) {
	switch cause := context.Cause(req.ctx); {
	case errors.Is(cause, office.ErrUnreachable):
		err = req.outageError()
	case cause != nil:
		err = cause
	}
	if errors.Is(err, errSignedOut) {
		err = req.askToSignIn()
		if err == nil {
			return
		}
	}
	status := statusOf(err)
	page := problemPage{Title: cmp.Or(problemTitles[status], "That did not work"), Text: err.Error()}
	if err := req.render(status, "problem", page.Title, page); err != nil {
		http.Error(req.w, err.Error(), http.StatusInternalServerError)
	}
}

// outageError explains a request that was given up because the hub's database stopped answering.
func (req *request) outageError() error {
	advice := "Nothing is lost: the nodes keep their work. Load this page again once the database is back."
	switch {
	case req.changeBegun:
		advice = "What you asked for was under way, and may have been done. Look before you ask for it again."
	case req.r.Method == http.MethodPost:
		advice = "Nothing was done. Once the database is back, reload this page to send the same form again."
	}
	return pageError{http.StatusServiceUnavailable, capitalise(office.ErrUnreachable.Error()) + ". " + advice}
}
