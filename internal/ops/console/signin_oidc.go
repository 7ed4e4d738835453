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

// Provider is an OpenID Connect provider, at which the console is registered as a client.
type Provider struct {
	Issuer, ClientID, ClientSecret string
	// Claim names the claim of the ID token that holds an account's name. The default is
	// email, which must be verified.
	Claim string
}

// providerClient is the console's side of the authorisation code flow.
type providerClient struct {
	settings Provider
	// host is the provider's, and names it to the operator.
	host string
	// callback is the address at the console that the provider leads back to.
	callback string
}

// newProviderClient returns nil if no provider is given.
func newProviderClient(given Provider, console *url.URL) (*providerClient, error) {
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
	return &providerClient{settings: given, host: issuer.Host, callback: console.String() + callbackPath}, nil
}

func isLoopback(address *url.URL) bool {
	return address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()
}

const (
	// providerTimeout is how long the provider may take to answer.
	providerTimeout = 10 * time.Second
	// providerSignInTime is how long the operator may take to sign in there.
	providerSignInTime = 10 * time.Minute
)

// discover asks the provider for its addresses. It does so at each sign-in, so that
// a provider which is down stops nothing else.
func (p *providerClient) discover(ctx context.Context) (*oauth2.Config, *oidc.IDTokenVerifier, error) {
	found, err := oidc.NewProvider(ctx, p.settings.Issuer)
	if err != nil {
		return nil, nil, err
	}
	config := &oauth2.Config{
		ClientID:     p.settings.ClientID,
		ClientSecret: p.settings.ClientSecret,
		Endpoint:     found.Endpoint(),
		RedirectURL:  p.callback,
		Scopes:       []string{oidc.ScopeOpenID, "email", "profile"},
	}
	return config, found.VerifierContext(ctx, &oidc.Config{ClientID: p.settings.ClientID}), nil
}

// handshake is the secret of one sign-in, which only the browser's cookie holds. All that
// goes to the provider is derived from it, so any server can finish what another began.
type handshake string

func (h handshake) state() string    { return sign(string(h), "state") }
func (h handshake) nonce() string    { return sign(string(h), "nonce") }
func (h handshake) verifier() string { return sign(string(h), "verifier") }

var errNoProvider = pageError{http.StatusNotFound, "This console has no identity provider."}

// goToProvider begins a sign-in, and sends the browser to the provider.
func (req *request) goToProvider() error {
	if req.console.provider == nil {
		return errNoProvider
	}
	ctx, cancel := context.WithTimeout(req.ctx, providerTimeout)
	defer cancel()
	next := localPath(req.query("next"))
	config, _, err := req.console.provider.discover(ctx)
	if err != nil {
		failure := fmt.Sprintf("The identity provider cannot be used: %v.", err)
		return req.renderSignIn(http.StatusBadGateway, next, failure)
	}
	h := handshake(rand.Text())
	req.setCookie(providerCookie, url.Values{"secret": {string(h)}, "next": {next}}.Encode(), providerSignInTime)
	address := config.AuthCodeURL(h.state(), oidc.Nonce(h.nonce()), oauth2.S256ChallengeOption(h.verifier()))
	return req.redirect(address, "")
}

// returnFromProvider finishes a sign-in that goToProvider began in this browser.
func (req *request) returnFromProvider() error {
	if req.console.provider == nil {
		return errNoProvider
	}
	cookie, _ := url.ParseQuery(req.cookie(providerCookie)) // a damaged one has no secret
	h := handshake(cookie.Get("secret"))
	if h == "" || !sameSecret(req.query("state"), h.state()) {
		return pageError{http.StatusBadRequest,
			"That sign-in was not begun in this browser, or took over 10 minutes. Start again."}
	}
	req.dropCookie(providerCookie)
	err := req.signInByProvider(h)
	return req.answerSignIn(cookie.Get("next"), err)
}

func (req *request) signInByProvider(h handshake) error {
	provider := req.console.provider
	person, err := provider.identify(req.ctx, h, req.r.URL.Query())
	if err != nil {
		return pageError{http.StatusUnauthorized, fmt.Sprintf("The identity provider has not signed you in: %v.", err)}
	}
	how := "by " + provider.settings.Issuer
	begun, err := req.hub.Accounts.SignInByProvider(req.ctx, person.name, person.subject)
	if err != nil {
		err = req.auditRefusal(person.name, how, err)
		return explainRefusal(err)
	}
	return req.finishSignIn(begun, how)
}

// identity is a person whom the provider vouches for.
type identity struct {
	// name is that of their account.
	name string
	// subject is theirs alone, among all providers.
	subject string
}

// identify exchanges the code in the provider's answer for an ID token, and verifies that.
func (p *providerClient) identify(ctx context.Context, h handshake, answer url.Values) (identity, error) {
	if answer.Has("error") {
		return identity{}, errors.New(cmp.Or(answer.Get("error_description"), answer.Get("error")))
	}
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	config, verifier, err := p.discover(ctx)
	if err != nil {
		return identity{}, err
	}
	tokens, err := config.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(h.verifier()))
	if err != nil {
		return identity{}, err
	}
	signed, _ := tokens.Extra("id_token").(string)
	token, err := verifier.Verify(ctx, signed)
	if err != nil {
		return identity{}, err
	}
	if !sameSecret(token.Nonce, h.nonce()) {
		return identity{}, errors.New("its token is for another sign-in")
	}
	name, err := p.accountName(token)
	if err != nil {
		return identity{}, err
	}
	return identity{name: name, subject: token.Issuer + " " + token.Subject}, nil
}

// accountName returns the claim of a token that names its holder's account.
func (p *providerClient) accountName(token *oidc.IDToken) (string, error) {
	var claims map[string]any
	if err := token.Claims(&claims); err != nil {
		return "", err
	}
	const advice = "`--oidc-claim` names another claim to go by"
	name, _ := claims[p.settings.Claim].(string)
	if name == "" {
		return "", fmt.Errorf("its ID token has no claim %q; %s", p.settings.Claim, advice)
	}
	// Some providers send true as a string.
	if p.settings.Claim == "email" && fmt.Sprint(claims["email_verified"]) != "true" {
		return "", fmt.Errorf("it has not verified the address %s; %s", name, advice)
	}
	return name, nil
}
