//go:build unix

package postgres_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres"
)

const holderVariable = "SATCHEL_TEST_HOLDER"

// hold is the other process: it takes the lock, writes, and commits when it is told to.
func hold(ctx context.Context, url string) {
	*postgres.Lease = 2 * time.Second
	db := must(postgres.Open(ctx, url))
	must(db.LockExclusive(ctx))
	tx := must(db.Begin(ctx, engine.ReadWrite))
	must(tx.Run("UPDATE tally SET n = n + 1", nil, nil))
	must(tx.Claim(1))
	fmt.Println("written")
	told, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		must(bufio.NewReader(os.Stdin).ReadString('\n'))
	}()
	var err error
	for ; err == nil && told.Err() == nil; time.Sleep(50 * time.Millisecond) {
		_, err = tx.Run("SELECT", nil, nil)
	}
	<-told.Done()
	fmt.Println("refused:", errors.Is(errors.Join(err, tx.Commit()), engine.ErrTransient))
}

func TestAFrozenProcessLosesTheLockAndASlowOneDoesNot(t *testing.T) {
	if url := os.Getenv(holderVariable); url != "" {
		hold(t.Context(), url)
		return
	}
	t.Parallel()
	s := newHub(t, "CREATE TABLE tally (n int); INSERT INTO tally VALUES (0)")
	holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), holderVariable+"="+s.url)
	holder.Stderr = os.Stderr
	orders, replies := must(holder.StdinPipe()), bufio.NewReader(must(holder.StdoutPipe()))
	check(holder.Start())
	s.equal(must(replies.ReadString('\n')), "written\n")

	overALease, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	_, err := s.db.LockExclusive(overALease)
	s.is(err, context.DeadlineExceeded)

	check(holder.Process.Signal(syscall.SIGSTOP))
	release := must(s.db.LockExclusive(t.Context()))
	s.in(engine.ReadWrite, func(tx engine.Tx) {
		s.equal(must(tx.Claim(1)), true)
		must(tx.Run("UPDATE tally SET n = n + 10", nil, nil))
	})
	release()
	successor := s.db
	s.equal([]bool{successor.TookOver(), successor.TookOver()}, []bool{true, false})

	check(holder.Process.Signal(syscall.SIGCONT))
	must(fmt.Fprintln(orders))
	s.equal(must(replies.ReadString('\n')), "refused: true\n")
	check(holder.Wait())
	s.equal(s.do("TABLE tally"), "10")
}

// It changes the lease, so it is not a parallel test.
func TestAnIdleTransactionLetsGoOfRowsAndGetsLongerNextTime(t *testing.T) {
	s := newHub(t, "CREATE TABLE tally (n int); INSERT INTO tally VALUES (0)")
	defer func(was time.Duration) { *postgres.Lease = was }(*postgres.Lease)
	*postgres.Lease = time.Second
	work := func(idle func()) error {
		defer must(s.db.LockExclusive(t.Context()))()
		tx := s.begin(engine.ReadWrite)
		must(tx.Run("UPDATE tally SET n = n + 1", nil, nil))
		idle()
		return tx.Commit()
	}
	s.is(work(func() { s.do("UPDATE tally SET n = n + 10") }), engine.ErrTransient)
	check(work(func() { time.Sleep(1700 * time.Millisecond) }))
	s.equal(s.do("TABLE tally"), "11")
}

func TestTheLockDoesNotHoldBackVacuum(t *testing.T) {
	s := newHub(t, "")
	defer must(s.db.LockExclusive(t.Context()))()
	s.await(`SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'
		AND backend_xmin IS NULL AND backend_xid IS NULL AND query = 'SELECT'`)
}
