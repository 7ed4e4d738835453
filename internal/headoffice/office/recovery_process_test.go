//go:build linux

package office_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

// TestRealAccidents runs the built command under what no named fault can stand for.
func TestRealAccidents(t *testing.T) {
	satchel := filepath.Join(t.TempDir(), "satchel")
	if output, err := exec.Command("go", "build", "-o", satchel, "../../../cmd/satchel").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	random := rand.New(rand.NewPCG(5, 5))

	t.Run("kill", func(t *testing.T) {
		took := map[string]time.Duration{}
		endure(t, func(_ *fleettest.Fleet, args []string) bool {
			command, started := exec.Command(satchel, args...), time.Now()
			if err := command.Start(); err != nil {
				t.Fatal(err)
			}
			// It strikes within the time that the command last needed.
			if limit := took[args[0]]; limit > 0 {
				defer time.AfterFunc(time.Duration(random.Int64N(int64(limit*3/2))), func() {
					_ = command.Process.Kill()
				}).Stop()
			}
			err := command.Wait()
			if err == nil {
				took[args[0]] = time.Since(started)
			} else if command.ProcessState.Exited() {
				t.Fatalf("%v: %v", args, err)
			}
			return err != nil
		})
	})

	for _, engine := range []fleettest.Engine{fleettest.SQLite, fleettest.Postgres} {
		t.Run("kill during an upgrade on "+string(engine), func(t *testing.T) {
			f, rules := fullSample(t, engine)
			writeConfig(f, rules)
			killUntilMigrated(t, f.HQ, hubState, satchel, "hub", "status", "--config", f.Config())
			killUntilMigrated(t, f.Node("busy"), nodeState, satchel, "status", f.Node("busy").Address)
			expectLogsKept(f, rules)
		})
	}

	for _, engine := range []fleettest.Engine{fleettest.SQLite, fleettest.Postgres} {
		t.Run("kill during a restore on "+string(engine), func(t *testing.T) { killRestores(t, engine, satchel) })
	}

	t.Run("limit on file size", func(t *testing.T) {
		endure(t, func(_ *fleettest.Fleet, args []string) bool {
			script := fmt.Sprintf(`ulimit -f %d; exec "$0" "$@"`, random.IntN(800))
			return failsCleanly(t, exec.Command("sh", append([]string{"-c", script, satchel}, args...)...))
		})
	})

	// Only root can make a small disk. The limit above is what others get.
	disk := t.TempDir()
	if syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=32m") != nil {
		return
	}
	defer func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) }() // removing the folder fails otherwise
	t.Run("full disk", func(t *testing.T) {
		t.Setenv("TMPDIR", disk)
		t.Setenv("GOTMPDIR", disk)
		endure(t, func(f *fleettest.Fleet, args []string) bool {
			var space syscall.Statfs_t
			f.Must(syscall.Statfs(f.Dir, &space))
			ballast, err := os.Create(filepath.Join(disk, "ballast"))
			f.Must(err)
			defer os.Remove(ballast.Name())
			defer ballast.Close()
			f.Must(syscall.Fallocate(int(ballast.Fd()), 0, 0, int64(space.Bavail-random.Uint64N(160))*4096))
			return failsCleanly(t, exec.Command(satchel, args...))
		})
	})
}

// killUntilMigrated runs a command again and again, and kills it a little later each
// time. Until the database has its new format, it must be as it was.
func killUntilMigrated(t *testing.T, db *fleettest.DB, stateQuery, program string, args ...string) {
	before := ownObjects(db)
	for delay := time.Duration(0); ; delay += time.Millisecond + delay/16 {
		command := exec.Command(program, args...)
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		timer := time.AfterFunc(delay, func() { _ = command.Process.Kill() })
		err := command.Wait()
		timer.Stop()
		// The format is read last, since a server may yet commit for a client that is dead.
		objects := ownObjects(db)
		if !strings.Contains(db.Text(stateQuery), `"Format":1,`) {
			return
		}
		if command.ProcessState.Exited() || !slices.Equal(objects, before) {
			t.Fatalf("%v, killed after %v, left format 1 with other tables, or ended without migrating: %v",
				args, delay, err)
		}
	}
}

// killLaterAndLater runs a command again and again, and kills it with its children a little later each
// time, until it ends by itself. It calls check after each kill.
func killLaterAndLater(t *testing.T, check func(), program string, args ...string) {
	for delay := 4 * time.Millisecond; ; delay += delay / 3 {
		command := exec.Command(program, args...)
		command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		var said strings.Builder
		command.Stderr = &said
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		timer := time.AfterFunc(delay, func() { _ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) })
		err := command.Wait()
		timer.Stop()
		if err == nil {
			return
		}
		if command.ProcessState.Exited() {
			t.Fatalf("%v: %v\n%s", args, err, &said)
		}
		check()
	}
}

// killRestores strikes `hub restore` and `hub promote`. The database is at all times the old one or the
// backup, and once the commands have ended, nothing is lost.
func killRestores(t *testing.T, engine fleettest.Engine, satchel string) {
	f := lending(t, engine, lendingRules)
	t.Setenv("TMPDIR", f.Dir)
	backup := takeBackup(f)
	f.HQ.Write("INSERT INTO title (name) VALUES ('by the office')", "UPDATE reader SET town = 'later'")
	lend(f.Node("a"), "Ines", "by a")
	f.Settle(1)
	whole := func() {
		const sql = "SELECT (SELECT count(*) FROM title), (SELECT count(*) FROM reader WHERE town = 'later'), " +
			"count(*) FROM loan"
		if got := f.HQ.Lines(sql)[0]; got != "1|2|1" && got != "0|0|0" {
			t.Fatalf("the database is a mixture: %s", got)
		}
	}
	killLaterAndLater(t, whole, satchel, "hub", "restore", backup, "--yes", "--config", f.Config())
	killLaterAndLater(t, whole, satchel, "hub", "promote", "--config", f.Config())
	if left, _ := filepath.Glob(filepath.Join(f.Dir, "*satchel-restore-*", "*.[ds]*")); len(left) > 0 {
		t.Errorf("copies of the backup are left: %v", left)
	}
	reopen(f)
	f.HQ.Write("INSERT INTO title (name) VALUES ('after')")
	f.Settle(4)
	bringAllBack(f)
	f.Settle(1)
	f.HQ.Expect("SELECT name FROM title UNION ALL SELECT note FROM loan ORDER BY 1", "after", "by a", "by the office")
	f.HQ.Expect("SELECT DISTINCT town FROM reader", "later")
	sameLending(f)
}

// failsCleanly reports whether a command failed, which it may only do by saying why.
func failsCleanly(t *testing.T, command *exec.Cmd) bool {
	output, err := command.CombinedOutput()
	text := strings.ToLower(string(output))
	if err != nil && (command.ProcessState.ExitCode() != 1 ||
		!strings.Contains(text, "disk") && !strings.Contains(text, "no space") &&
			!strings.Contains(text, "too large")) {
		t.Errorf("%v: %v\n%s", command.Args, err, output)
	}
	return err != nil
}

// endure has a node work while its syncs and the cycles are run in a way that may
// strike them, and then looks for each transaction, once and whole.
func endure(t *testing.T, run func(f *fleettest.Fleet, args []string) (struck bool)) {
	const rounds = 25
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	f.Must(f.Hub.Close())
	f.Hub = nil
	struck := 0
	for round := range rounds {
		f.Node("a").Write("UPDATE shop SET owed = owed + 1 WHERE id = 11",
			fmt.Sprintf("INSERT INTO visit SELECT id, 11, hex(randomblob(%d)) FROM satchel_next_id "+
				"WHERE name = 'visit'", 1+round%3*20000))
		for _, args := range [][]string{{"sync", f.Node("a").Address}, {"hub", "cycle", "--config", f.Config()}} {
			if run(f, args) {
				struck++
			}
		}
		for _, db := range []*fleettest.DB{f.HQ, f.Node("a")} {
			db.Expect("SELECT (SELECT count(*) FROM visit WHERE shop_id = 11) - owed FROM shop WHERE id = 11", "1")
		}
	}
	t.Logf("%d of %d commands were struck", struck, 2*rounds)
	if struck == 0 {
		t.Error("so this shows nothing")
	}
	f.Load(fleettest.ShopRules)
	f.Settle(3)
	f.Expect()
	f.Converged()
	f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", fmt.Sprint(rounds))
	f.HQ.Expect("PRAGMA integrity_check", "ok")
	f.Node("a").Expect("PRAGMA integrity_check", "ok")
}
