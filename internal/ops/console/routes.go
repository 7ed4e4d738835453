package console

import "github.com/satchel/satchel/internal/headoffice/office"

// route is a page or a form.
type route struct {
	// pattern is as for http.ServeMux.
	pattern string
	// role is the least role that may use the route.
	role office.Role
	// handler writes the response. If it returns an error, that is shown instead.
	handler func(*request) error
}

// anyone is the role of a route that needs no session.
const anyone office.Role = ""

const (
	// callbackPath is where the identity provider sends the browser back to.
	callbackPath = "/signin/callback"
	// settleRejectPattern is the one route whose form is given back, as it was typed, after its session has ended.
	settleRejectPattern = "POST /rejects/{id}"
)

var routes = []route{
	{"GET /signin", anyone, (*request).showSignIn},
	{"POST /signin", anyone, (*request).signIn},
	{"GET /signin/oidc", anyone, (*request).goToProvider},
	{"GET " + callbackPath, anyone, (*request).returnFromProvider},
	{"POST /signout", office.RoleViewer, (*request).signOut},

	{"GET /account", office.RoleViewer, (*request).showAccount},
	{"POST /account", office.RoleViewer, (*request).changeOwnPassword},
	{"GET /operators", office.RoleAdmin, (*request).showOperators},
	{"POST /operators", office.RoleAdmin, (*request).manageOperator},
	{"GET /audit", office.RoleViewer, (*request).showAuditLog},

	{"GET /{$}", office.RoleViewer, (*request).showFleet},
	{"GET /nodes/{name}", office.RoleViewer, (*request).showNode},
	{"POST /nodes/{name}", office.RoleOperator, (*request).actOnNode},
	{"GET /selection", office.RoleOperator, (*request).previewSelection},
	{"POST /selection", office.RoleOperator, (*request).confirmSelection},
	{"GET /enrol", office.RoleAdmin, (*request).showEnrol},
	{"POST /enrol", office.RoleAdmin, (*request).enrol},

	{"GET /rejects", office.RoleViewer, (*request).showRejects},
	{"POST /rejects", office.RoleOperator, (*request).settleRejects},
	{"GET /rejects/{id}", office.RoleViewer, (*request).showReject},
	{settleRejectPattern, office.RoleOperator, (*request).settleReject},
	{"GET /conflicts", office.RoleViewer, (*request).showConflicts},

	{"GET /cycles", office.RoleViewer, (*request).showCycles},
	{"GET /lists", office.RoleViewer, (*request).showLists},
	{"GET /explain", office.RoleViewer, (*request).showExplanation},

	{"/", office.RoleViewer, func(*request) error { return errNoSuchPage }},
}
