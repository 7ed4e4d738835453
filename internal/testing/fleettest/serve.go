package fleettest

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
)

// Serve serves the hub on loopback, with a Hub of its own as another process
// would, until stop is called or the test ends.
func (f *Fleet) Serve(options office.ServeOptions) (url string, stop func()) {
	f.T.Helper()
	h, err := office.Open(f.T.Context(), f.Config(), f.Options)
	f.Must(err)
	options.Listener, err = net.Listen("tcp", "127.0.0.1:0")
	f.Must(err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() {
		serveErr := h.Serve(ctx, options)
		closeErr := h.Close()
		ended <- errors.Join(serveErr, closeErr)
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			f.T.Error(err)
		}
	})
	f.T.Cleanup(stop)
	if options.TLS != nil {
		return "https://" + options.Listener.Addr().String(), stop
	}
	return "http://" + options.Listener.Addr().String(), stop
}

// Client opens a node as an application does, until the test ends.
func (f *Fleet) Client(name string) *client.Node {
	f.T.Helper()
	n, err := client.Open(f.Node(name).Address, client.Options{Warn: f.warn, Extend: f.Options.Extend})
	f.Must(err)
	f.T.Cleanup(func() { f.Must(n.Close()) })
	return n
}

// Ticket returns a ticket for a new node, valid for an hour.
func (f *Fleet) Ticket(name string) string {
	f.T.Helper()
	tickets, err := f.Hub.Nodes.IssueTickets(f.T.Context(), time.Hour, nil, name)
	f.Must(err)
	return tickets[0].Text
}

// Patience is how long a test waits for what must happen before it gives up.
const Patience = 30 * time.Second

// Await waits until done reports true. If it gives up, the failure quotes what.
func (f *Fleet) Await(what string, done func() bool) {
	f.T.Helper()
	for began := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > Patience {
			f.T.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Certificates writes a private authority into dir as ca.pem, and what it has
// signed: hub.pem for 127.0.0.1 and node.pem for a client, each with its .key.
func Certificates(dir string) error {
	var authority *x509.Certificate
	var signer ed25519.PrivateKey
	for _, name := range []string{"ca", "hub", "node"} {
		public, private, err := ed25519.GenerateKey(nil)
		if err != nil {
			return err
		}
		template := &x509.Certificate{
			Subject:               pkix.Name{CommonName: name},
			NotAfter:              time.Now().Add(time.Hour),
			IPAddresses:           []net.IP{{127, 0, 0, 1}},
			IsCA:                  name == "ca",
			BasicConstraintsValid: true,
		}
		if template.IsCA {
			authority, signer = template, private
		}
		certificate, err := x509.CreateCertificate(rand.Reader, template, authority, public, signer)
		if err != nil {
			return err
		}
		key, err := x509.MarshalPKCS8PrivateKey(private)
		if err != nil {
			return err
		}
		if err := writePEM(filepath.Join(dir, name+".pem"), "CERTIFICATE", certificate); err != nil {
			return err
		}
		if err := writePEM(filepath.Join(dir, name+".key"), "PRIVATE KEY", key); err != nil {
			return err
		}
	}
	return nil
}

func writePEM(path, kind string, content []byte) error {
	return os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600)
}
