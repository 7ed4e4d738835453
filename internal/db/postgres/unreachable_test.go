package postgres

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
)

func TestOpeningADatabaseThatDoesNotAnswer(t *testing.T) {
	t.Parallel()
	frozen, err := net.Listen("tcp", "127.0.0.1:0") // it accepts nothing
	if err != nil {
		t.Fatal(err)
	}
	defer frozen.Close()
	folder := t.TempDir()
	for url, address := range map[string]string{
		"postgres://ana:hunter2@" + frozen.Addr().String() + "/hq?connect_timeout=1": frozen.Addr().String(),
		"postgres://ana:hunter2@/hq?port=5432&host=" + folder:                        folder + "/.s.PGSQL.5432",
	} {
		_, err := Open(t.Context(), url)
		want := engine.ErrUnreachable.Error() + "; check that it runs at " + address
		if !errors.Is(err, engine.ErrUnreachable) || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	refused := &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	if isUnanswered(errors.Join(refused, errors.New("a bad certificate"))) {
		t.Error("one address that is closed hides what another has answered")
	}
}
