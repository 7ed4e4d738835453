package server

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"
)

func TestUnauthenticatedCallersMakeRoomAndCutOffNoNode(t *testing.T) {
	const limit, strangers = 4, 40
	authenticated, flooded := make(chan struct{}), make(chan struct{})
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/node" {
			markAuthenticated(r.Context())
			close(authenticated)
			<-flooded
		}
	}))
	newGate(limit, 0).guard(web.Config)
	web.Start()
	defer web.Close()
	call := func(path string) error {
		response, err := web.Client().Post(web.URL+path, "", nil)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	answered := make(chan error)
	go func() { answered <- call("/node") }()
	<-authenticated

	var conns []net.Conn
	for range strangers {
		conn, err := net.Dial("tcp", web.Listener.Addr().String())
		if err != nil {
			t.Error(err)
			break
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\n")
		conns = append(conns, conn)
	}
	if err := call("/"); err != nil {
		t.Errorf("a later caller got %v", err)
	}
	close(flooded)
	if err := <-answered; err != nil {
		t.Errorf("the node got %v", err)
	}
	deadline := time.Now().Add(20 * time.Second)
	for i, conn := range conns[:len(conns)-limit] {
		_ = conn.SetReadDeadline(deadline)
		if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("stranger %d is still connected", i)
		}
	}
}
