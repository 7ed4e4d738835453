package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

const callbackPath = "/signin/callback"

func init() {
	routeFor(anyone, "GET /signin/oidc", (*visit).goToProvider)
	routeFor(anyone, "GET "+callbackPath, (*visit).returnFromProvider)
}

// Provider is an OpenID Connect provider, at which the console is registered as a client.
type Provider struct {
	Issuer, ClientID, ClientSecret string
	// Claim is the one that holds an account's name. The default is email, which must be verified.
	Claim string
}

type provider struct {
	Provider
	host, callback string
}

// newProvider returns nil if none is given.
func newProvider(given Provider, console *url.URL) (*provider, error) {
	if given.Issuer+given.ClientID+given.Claim == "" {
		return nil, nil
	}
	if given.Issuer == "" || given.ClientID == "" {
		return nil, errors.New("signing in by OpenID Connect needs both --oidc-issuer and --oidc-client-id")
	}
	issuer, err := url.Parse(given.Issuer)
	if err != nil || issuer.Host == "" || issuer.Scheme != "https" && !isLoopback(issuer) {
		return nil, fmt.Errorf("%q cannot be the issuer; give its https:// URL, as its tokens have it", given.Issuer)
	}
	given.Claim = cmp.Or(given.Claim, "email")
	return &provider{given, issuer.Host, console.String() + callbackPath}, nil
}

func isLoopback(address *url.URL) bool {
	return address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()
}

const (
	// providerPatience is how long the provider may take to answer, and signInTime the operator to sign in there.
	providerPatience = 10 * time.Second
	signInTime       = 10 * time.Minute
)

// discover asks the provider for its addresses. It does so at each sign-in, so that
// a provider which is down stops nothing else.
func (p *provider) discover(ctx context.Context) (*oauth2.Config, *oidc.IDTokenVerifier, error) {
	found, err := oidc.NewProvider(ctx, p.Issuer)
	if err != nil {
		return nil, nil, err
	}
	config := &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: found.Endpoint(), RedirectURL: p.callback,
		Scopes: []string{oidc.ScopeOpenID, "email", "profile"},
	}
	return config, found.VerifierContext(ctx, &oidc.Config{ClientID: p.ClientID}), nil
}

// handshake is the secret of one sign-in, which only the browser's cookie holds. All that
// goes to the provider is derived from it, so any server can finish what another began.
type handshake string

func (h handshake) state() string    { return sign(string(h), "state") }
func (h handshake) nonce() string    { return sign(string(h), "nonce") }
func (h handshake) verifier() string { return sign(string(h), "verifier") }

var errNoProvider = problem{http.StatusNotFound, "This console has no identity provider."}

func (v *visit) goToProvider() error {
	if v.provider == nil {
		return errNoProvider
	}
	ctx, cancel := context.WithTimeout(v.r.Context(), providerPatience)
	defer cancel()
	next := ownPath(v.query("next"))
	config, _, err := v.provider.discover(ctx)
	if err != nil {
		return v.renderSignIn(http.StatusBadGateway, next, fmt.Sprintf("The identity provider cannot be used: %v.", err))
	}
	h := handshake(rand.Text())
	v.setCookie(providerCookie, url.Values{"secret": {string(h)}, "next": {next}}.Encode(), signInTime)
	return v.redirect(config.AuthCodeURL(h.state(), oidc.Nonce(h.nonce()), oauth2.S256ChallengeOption(h.verifier())), "")
}

func (v *visit) returnFromProvider() error {
	if v.provider == nil {
		return errNoProvider
	}
	kept, _ := url.ParseQuery(v.cookie(providerCookie)) // a damaged one has no secret
	h, next := handshake(kept.Get("secret")), ownPath(kept.Get("next"))
	if h == "" || !sameSecret(v.query("state"), h.state()) {
		return problem{http.StatusBadRequest,
			"That sign-in was not begun in this browser, or took over 10 minutes. Start again."}
	}
	v.dropCookie(providerCookie)
	name, subject, err := v.provider.identify(v.r.Context(), h, v.r.URL.Query())
	if err != nil {
		err = problem{http.StatusUnauthorized, fmt.Sprintf("The identity provider has not signed you in: %v.", err)}
	} else {
		begun, failure := v.hub.Accounts.SignInByProvider(v.r.Context(), name, subject)
		how := "by " + v.provider.Issuer
		err = v.enter(begun, v.auditRefusal(name, how, failure), how)
	}
	if p, explained := errors.AsType[problem](err); explained {
		return v.renderSignIn(p.status, next, p.text)
	}
	if err != nil {
		return err
	}
	return v.redirect(next, "")
}

// identify returns whom the provider's answer vouches for: the name of their account,
// and a subject that is theirs among all providers.
func (p *provider) identify(ctx context.Context, h handshake, answer url.Values) (name, subject string, err error) {
	if answer.Has("error") {
		return "", "", errors.New(cmp.Or(answer.Get("error_description"), answer.Get("error")))
	}
	ctx, cancel := context.WithTimeout(ctx, providerPatience)
	defer cancel()
	config, verifier, err := p.discover(ctx)
	if err != nil {
		return "", "", err
	}
	tokens, err := config.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(h.verifier()))
	if err != nil {
		return "", "", err
	}
	signed, _ := tokens.Extra("id_token").(string)
	token, err := verifier.Verify(ctx, signed)
	if err != nil {
		return "", "", err
	}
	if !sameSecret(token.Nonce, h.nonce()) {
		return "", "", errors.New("its token is for another sign-in")
	}
	name, err = p.nameIn(token)
	return name, token.Issuer + " " + token.Subject, err
}

func (p *provider) nameIn(token *oidc.IDToken) (string, error) {
	var claims map[string]any
	if err := token.Claims(&claims); err != nil {
		return "", err
	}
	const other = "`--oidc-claim` names another claim to go by"
	name, _ := claims[p.Claim].(string)
	if name == "" {
		return "", fmt.Errorf("its ID token has no claim %q; %s", p.Claim, other)
	}
	// Some providers send true as a string.
	if p.Claim == "email" && fmt.Sprint(claims["email_verified"]) != "true" {
		return "", fmt.Errorf("it has not verified the address %s; %s", name, other)
	}
	return name, nil
}
