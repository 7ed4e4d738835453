package comms

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"
)

// HTTPOptions say how to reach a hub. The zero value trusts the system's
// certificate authorities, and takes a proxy from the environment.
type HTTPOptions struct {
	// Client, if set, makes the requests.
	Client *http.Client
	// CAFile holds further certificate authorities to trust, as PEM.
	CAFile string
	// CertFile and KeyFile hold a client certificate, as PEM. Without KeyFile,
	// the key is in CertFile.
	CertFile, KeyFile string
}

// timeouts is how long a caller waits in silence, and how long it keeps trying
// without progress.
type timeouts struct{ silence, retry time.Duration }

// httpLine is one of a hub's addresses.
type httpLine struct {
	url    string
	base   *url.URL
	client http.Client
	// closeIdle closes the connections that the line opened for itself.
	closeIdle func()
	// The time-outs are longer once the hub has answered.
	unanswered, answered timeouts
}

func isHTTP(u *url.URL) bool { return u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") }

func newHTTPLine(address string, o HTTPOptions) (*httpLine, error) {
	base, err := url.Parse(address)
	if err != nil || !isHTTP(base) {
		// The text is not quoted, as it may hold a password.
		return nil, errors.New("the hub's URL is not valid: write it as https://host[:port][/path]")
	}
	l := &httpLine{
		url:        address,
		base:       base,
		closeIdle:  func() {},
		unanswered: timeouts{silence: 6 * time.Second, retry: time.Second},
		answered:   timeouts{silence: 75 * time.Second, retry: 6 * time.Second},
	}
	if o.Client != nil {
		l.client = *o.Client
	}
	// A redirect would turn the POST into a GET, and is what a captive portal sends.
	l.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if o.Client != nil && o.CAFile+o.CertFile+o.KeyFile == "" {
		return l, nil
	}
	transport, err := ownTransport(l.client.Transport)
	if err != nil {
		return nil, err
	}
	if err := o.loadCertificates(transport.TLSClientConfig); err != nil {
		return nil, err
	}
	l.client.Transport = transport
	l.closeIdle = transport.CloseIdleConnections
	return l, nil
}

// ownTransport returns a transport that a line may change: a copy of the given one, or a new one for nil.
func ownTransport(given http.RoundTripper) (*http.Transport, error) {
	var transport *http.Transport
	switch given := given.(type) {
	case nil:
		transport = &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			DialContext:            dialer{lookup: net.DefaultResolver.LookupHost}.dial,
			DisableCompression:     true,
			MaxResponseHeaderBytes: 64 << 10,
		}
	case *http.Transport:
		transport = given.Clone()
	default:
		return nil, errors.New("certificate files cannot be added to a client with a transport of its own: " +
			"set them in that transport")
	}
	if transport.TLSClientConfig == nil {
		transport.TLSClientConfig = &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	}
	return transport, nil
}

func (o HTTPOptions) loadCertificates(config *tls.Config) error {
	if o.CAFile != "" {
		pem, err := os.ReadFile(o.CAFile)
		if err != nil {
			return fmt.Errorf("read the CA file: %w", err)
		}
		config.RootCAs, err = x509.SystemCertPool()
		if err != nil {
			return err
		}
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("CA file %s holds no certificate: "+
				"give one in PEM form, which starts with -----BEGIN CERTIFICATE-----", o.CAFile)
		}
	}
	switch {
	case o.CertFile == "" && o.KeyFile == "":
		return nil
	case o.CertFile == "":
		return fmt.Errorf("client key %s has no certificate: give that file too", o.KeyFile)
	case o.KeyFile == "":
		o.KeyFile = o.CertFile
	}
	certificate, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
	if err != nil {
		return fmt.Errorf("load client certificate %s with key %s: %w", o.CertFile, o.KeyFile, err)
	}
	config.Certificates = []tls.Certificate{certificate}
	return nil
}
