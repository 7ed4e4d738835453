package comms

import (
	"context"
	"fmt"
	"net"
	"syscall"
	"testing"
	"time"
)

// listenWithoutAnswering binds a loopback address whose queue of connections is full, so that Linux drops
// further attempts as a dead host would.
func listenWithoutAnswering(t *testing.T, ip [4]byte, port int) {
	t.Helper()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { syscall.Close(socket) })
	if err := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: ip, Port: port}); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Listen(socket, 0); err != nil {
		t.Fatal(err)
	}
	conn, err := net.Dial("tcp", net.JoinHostPort(net.IP(ip[:]).String(), fmt.Sprint(port)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
}

func TestDeadAddressesArePassedOver(t *testing.T) {
	live, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer live.Close()
	port := live.Addr().(*net.TCPAddr).Port
	listenWithoutAnswering(t, [4]byte{127, 0, 0, 2}, port)
	listenWithoutAnswering(t, [4]byte{127, 0, 0, 3}, port)
	d := dialer{lookup: func(context.Context, string) ([]string, error) {
		return []string{"127.0.0.2", "127.0.0.3", "127.0.0.1"}, nil
	}}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	address := fmt.Sprint("hub.test:", port)
	conn, err := d.dial(ctx, "tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if got := conn.RemoteAddr().String(); got != live.Addr().String() {
		t.Errorf("it reached %s", got)
	}
}
