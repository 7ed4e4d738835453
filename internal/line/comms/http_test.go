package comms_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/comms/server"
)

func TestBehindAReverseProxyWithAPrefix(t *testing.T) {
	h, s := newHub(t), newSite(t, "Zoë")
	mux := http.NewServeMux()
	mux.Handle("/kept/", server.New(h.Config))
	mux.Handle("/stripped/", http.StripPrefix("/stripped/", server.New(h.Config)))
	inner := httptest.NewServer(mux)
	defer inner.Close()
	target, err := url.Parse(inner.URL)
	must(t, err)
	outer := httptest.NewServer(httputil.NewSingleHostReverseProxy(target))
	defer outer.Close()
	for i, prefix := range []string{"/kept", "/stripped/"} {
		s.offer(100_000)
		down := h.leave(s, uint64(i+1), 100_000)
		s.sync(dial(t, outer.URL+prefix))
		h.inStep(s, down...)
	}
	err = s.fails(dial(t, outer.URL+"/mistyped"), comms.ErrOffline)
	if !strings.Contains(err.Error(), "check the URL") {
		t.Error(err)
	}
}

func TestPrivateCAAndClientCertificate(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		h, s := newHub(t), newSite(t, "ann")
		secure := httptest.NewUnstartedServer(server.New(h.Config))
		secure.Config.ErrorLog = log.New(io.Discard, "", 0)
		secure.TLS, secure.EnableHTTP2 = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, http2
		secure.StartTLS()
		defer secure.Close()
		// The server's certificate serves as its CA, and as the client's.
		key, err := x509.MarshalPKCS8PrivateKey(secure.TLS.Certificates[0].PrivateKey)
		must(t, err)
		certFile, keyFile := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
		certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
		must(t, os.WriteFile(certFile, certificate, 0o600))
		must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
		s.offer(300_000)
		down := h.leave(s, 1, 300_000)
		var client *http.Client
		if http2 {
			client = &http.Client{Transport: &http.Transport{ForceAttemptHTTP2: true}}
		}
		for want, o := range map[string]comms.HTTPOptions{
			"private CA":           {},
			"holds no certificate": {CAFile: keyFile},
			"has no certificate":   {CAFile: certFile, KeyFile: keyFile},
			"client certificate":   {CAFile: certFile},
			"":                     {CAFile: certFile, CertFile: certFile, KeyFile: keyFile, Client: client},
		} {
			err := s.tryToSync(secure.URL, o)
			if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		h.inStep(s, down...)
	}
}

func (s *site) tryToSync(url string, o comms.HTTPOptions) error {
	line, err := comms.HTTP([]string{url}, o)
	if err != nil {
		return err
	}
	_, err = line.Exchange(s.t.Context(), s, nil)
	return err
}

func TestBadURLs(t *testing.T) {
	for _, address := range []string{
		"", "hub.example", "ftp://hub.example", "http://", "http://me:hunter2@hub example",
	} {
		_, err := comms.HTTP([]string{address}, comms.HTTPOptions{})
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", address, err)
		}
	}
}
