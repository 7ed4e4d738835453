package console

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/satchel/satchel/internal/fleettest"
)

type step = chromedp.Action[chromedp.Void]

type browser struct {
	*testing.T
	ctx context.Context
}

// launch starts a Chromium that can look up no name, and so reaches only the test's own servers.
func launch(t *testing.T) context.Context {
	var path string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if found, err := exec.LookPath(name); err == nil && path == "" {
			path = found
		}
	}
	if path == "" && os.Getenv("SATCHEL_TEST_ALL") != "" {
		t.Fatal("chromium is not on PATH, and SATCHEL_TEST_ALL is set")
	} else if path == "" {
		t.Skip("chromium is not on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

func (b browser) do(steps ...step) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func read[T any](b browser, action chromedp.Action[T]) T {
	b.Helper()
	result, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.Fatal(err)
	}
	return result
}

// load takes a step that leads to a page, which must have the text.
func (b browser) load(s step, want string) {
	b.Helper()
	if _, err := chromedp.RunResponse(b.ctx, s); err != nil {
		b.Fatal(err)
	}
	if got := read(b, chromedp.Evaluate[string]("document.body.innerText")); !strings.Contains(got, want) {
		b.Fatalf("the page lacks %q:\n%s", want, got)
	}
}

func press(selector string) step { return chromedp.Click(chromedp.CSS(selector)) }

func (b browser) signIn(s *site) {
	b.Helper()
	b.load(chromedp.Navigate(s.Link()), "Who is this?")
	if got := read(b, chromedp.Evaluate[string]("location.href + document.referrer + document.cookie")); got != s.url+"/signin" {
		b.Fatalf("address, referrer and cookies are %q", got)
	}
	b.look("signin")
	b.load(chromedp.SendKeys(chromedp.CSS("[name=name]"), "operator"+kb.Enter), "Sign out")
}

// look checks a page wide and narrow. With $SATCHEL_SCREENSHOTS it saves pictures in that folder.
func (b browser) look(name string) {
	b.Helper()
	for _, screen := range []struct {
		width  int64
		scheme string
	}{{375, "dark"}, {1200, "light"}} {
		b.do(chromedp.EmulateViewport(screen.width, 700))
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}}); err != nil {
			b.Fatal(err)
		}
		if faults := read(b, chromedp.Evaluate[string](`[
			document.documentElement.scrollWidth > innerWidth && "it scrolls sideways",
			getComputedStyle(document.body).margin != "0px" && "it has no style",
			...[...document.querySelectorAll("input:not([type=hidden]), select, textarea")].map(e => !e.labels.length && !e.ariaLabel && e.name + " has no label"),
		].filter(Boolean).join("; ")`)); faults != "" {
			b.Errorf("%s at %d pixels: %s", name, screen.width, faults)
		}
		if dir := os.Getenv("SATCHEL_SCREENSHOTS"); dir != "" {
			if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d.png", name, screen.width)), read(b, chromedp.FullScreenshot(100)), 0o666); err != nil {
				b.Fatal(err)
			}
		}
	}
}

func TestInABrowser(t *testing.T) {
	ctx := launch(t)
	t.Run("a corrected reject reaches another node", func(t *testing.T) {
		b, f := browser{t, ctx}, monday(t)
		s := serve(f)
		b.signIn(s)
		b.look("fleet")
		for _, page := range [][3]string{
			{"node", "/nodes/van-01", "Where it stands"}, {"rejects", "/rejects", "By cause"}, {"held", "/rejects/2", "waits behind"},
			{"cycles", "/cycles", "Time to distribute"}, {"lists", "/lists", "van-07"}, {"conflicts", "/conflicts", "owed"},
			{"explain", "/explain?table=line&key=1100", "van-04"}, {"missing", "/nodes/van-1", "did you mean"}, {"reject", "/rejects/1", "555 0100"},
		} {
			b.load(chromedp.Navigate(s.url+page[1]), page[2])
			b.look(page[0])
		}
		phone := chromedp.CSS(`[aria-label="Value for phone"]`)
		b.do(chromedp.SendKeys(phone, kb.End+kb.Backspace+kb.Backspace+"42"))
		b.load(chromedp.SendKeys(phone, kb.Enter), "1 would be applied, 1 would be released")
		b.look("trial")
		f.HQ.Expect("SELECT phone FROM shop WHERE id = 11", "555 0100")
		b.load(press("[form=correction][value=retry]"), "set phone to '555 0142' in change 1")
		b.look("applied")
		f.Settle(1)
		f.Node("van-04").Expect("SELECT phone, town, quantity FROM shop, line WHERE shop.id = 11 AND line.id = 701", "555 0142|Millbrook|12")

		b.load(chromedp.Navigate(s.url+"/rejects"), "By cause")
		b.do(press(`[name=id][value="4"]`), press(`[name=id][value="6"]`), chromedp.SetValue(chromedp.CSS("select[name=how]"), "discard"))
		b.load(press("[value=ticked]"), "2 would be discarded")
		b.look("selection")
		b.load(press("[value=confirm]"), "2 discarded")
		f.Expect("van-02 open collision", "van-04 open constraint")
	})

	t.Run("values that were not edited stay exact", func(t *testing.T) {
		f := fleettest.New(t, fleettest.SQLite, `CREATE TABLE odd (id INTEGER PRIMARY KEY, n INTEGER, crlf TEXT, cr TEXT, lead TEXT, raw TEXT, nul TEXT,
			unset TEXT, blank TEXT, huge TEXT, bytes BLOB, real, digits, markup TEXT, to_null TEXT, to_empty TEXT, edited TEXT)`,
			"tables: {odd: {send: all, check: n > 0}}")
		const untouched = `SELECT hex(crlf), hex(cr), hex(lead), hex(raw), hex(nul), quote(unset), quote(blank), length(huge),
			quote(bytes), quote(real), quote(digits), markup FROM odd`
		node := f.Add("a")
		node.Write(labelled("<script>document.title = 1</script>"+strings.Repeat("wide", 100)), `INSERT INTO odd VALUES (1, -1, 'a' || char(13, 10) || 'b',
			'a' || char(13) || 'b', char(10) || ' a ', CAST(x'61ff62' AS TEXT), CAST(x'610062' AS TEXT), NULL, '', hex(zeroblob(500000)), x'00ff',
			0.1 + 0.2, '007', '</textarea>"><img src=x>&amp; as long as it takes to need a box', 'x', NULL, 'a' || char(13, 10) || 'b')`)
		want := node.Text(untouched)
		f.Settle(1)
		b, s := browser{t, ctx}, serve(f)
		b.signIn(s)
		b.load(chromedp.Navigate(s.url+"/rejects/1"), "<script>")
		b.look("odd")
		b.do(chromedp.SetValue(chromedp.CSS(`[aria-label="Value for n"]`), "5"),
			chromedp.SetValue(chromedp.CSS(`[aria-label="Value for edited"]`), "a\nb\nc"),
			chromedp.SetValue(chromedp.CSS(`[aria-label="Or for to_null, use"]`), "null"),
			chromedp.SetValue(chromedp.CSS(`[aria-label="Or for to_empty, use"]`), "empty"))
		b.load(press("[value=trial]"), "1 would be applied")
		b.load(press("[name=do][value=retry]"), "1 applied")
		f.HQ.Expect(untouched, want)
		f.HQ.Expect("SELECT quote(n), quote(to_null), quote(to_empty), hex(edited) FROM odd", "5|NULL|''|610D0A620D0A63")
		detail, err := f.Hub.Reject(t.Context(), 1, 0, 0)
		f.Must(err)
		if event := detail.History[0]; event.By != "operator" || len(event.Correction.Set) != 4 {
			t.Errorf("the history has %q by %s, want 4 edits by operator", describe(event.Correction), event.By)
		}
	})
}
