package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestServeHasAConsoleMetricsAndAlerts(t *testing.T) {
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	satchel := func(args ...string) *exec.Cmd {
		return exec.CommandContext(ctx, "satchel", append(args, "--config", f.Config())...)
	}
	check := func(code int, want string, args ...string) {
		t.Helper()
		cmd := satchel(append([]string{"hub", "status", "--check"}, args...)...)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || !bytes.Contains(out, []byte(want)) {
			t.Fatalf("status --check %s exits %d, want %d and %q:\n%s",
				args, cmd.ProcessState.ExitCode(), code, want, out)
		}
	}
	check(exitDone, "Nothing needs attention")
	check(exitFound, `"condition": "overdue"`, "--overdue", "1ms", "--json")
	check(exitUsage, "such as 3d", "--overdue", "3")

	f.Must(os.Rename(f.Mailbox(), f.Mailbox()+".away"))
	f.Must(os.WriteFile(f.Mailbox(), nil, 0o666))
	for range 3 {
		_ = satchel("hub", "cycle").Run() // the check shows that it failed
	}
	f.Must(os.Remove(f.Mailbox()))
	f.Must(os.Rename(f.Mailbox()+".away", f.Mailbox()))
	check(exitFound, "3 cycles in a row have failed")
	f.Must(satchel("hub", "cycle").Run())
	check(exitDone, "Nothing needs attention")

	alerts := make(chan string, 10)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		alerts <- string(body)
	}))
	defer webhook.Close()
	// serve returns the link that it prints, and its log so far.
	serve := func() (link, log string) {
		cmd := satchel("hub", "serve",
			"--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0", "--alert-webhook", webhook.URL)
		file, err := os.CreateTemp(f.Dir, "log")
		f.Must(err)
		defer file.Close()
		cmd.Stderr = file
		out, err := cmd.StdoutPipe()
		f.Must(err)
		f.Must(cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // ctx kills it
		line, err := bufio.NewReader(out).ReadString('\n')
		logged, _ := os.ReadFile(file.Name())
		if err != nil || bytes.Contains(logged, []byte("key=")) {
			t.Fatalf("serve printed %q (%v), and logged:\n%s", line, err, logged)
		}
		return strings.TrimSpace(strings.TrimPrefix(line, "Console: ")), string(logged)
	}
	jar, _ := cookiejar.New(nil)
	get := func(url, want string) {
		t.Helper()
		response, err := (&http.Client{Jar: jar}).Get(url)
		f.Must(err)
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); !bytes.Contains(body, []byte(want)) {
			t.Errorf("%s lacks %q:\n%s", url, want, body)
		}
	}
	first, log := serve()
	second, _ := serve() // it finds the console's usual port taken
	get(first, "Who is this?")
	get(second, "Who is this?")

	f.HQ.Write("UPDATE shop SET phone = '1'")
	f.Node("a").Write("UPDATE shop SET phone = '2'")
	f.Sync("a")
	select {
	case alert := <-alerts:
		if !strings.Contains(alert, `"condition":"rejects","state":"firing"`) {
			t.Errorf("the alert is %s", alert)
		}
	case <-ctx.Done():
		t.Fatal("no alert came")
	}
	check(exitFound, "rejects: 1 reject is open: 1")
	metricsAddress := regexp.MustCompile(`metrics" address=(\S+)`).FindStringSubmatch(log)[1]
	get("http://"+metricsAddress+"/metrics", `satchel_rejects{state="open"} 1`)
}
