package console

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

type step = chromedp.Action[chromedp.Void]

type browser struct {
	*testing.T
	ctx context.Context
}

// chromium is the one browser of this process. It can look up no name, and so reaches only the tests' own servers.
var chromium = sync.OnceValues(func() (context.Context, error) {
	var path string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if found, err := exec.LookPath(name); err == nil && path == "" {
			path = found
		}
	}
	if path == "" {
		return nil, errNoChromium
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, quit := chromedp.NewExecAllocator(context.Background(), options...)
	quitChromium = quit
	ctx, _ = chromedp.NewContext(ctx)
	return ctx, chromedp.Do(ctx)
})

var (
	errNoChromium = errors.New("chromium is not on PATH")
	quitChromium  = func() {}
)

func TestMain(m *testing.M) {
	defer func() { quitChromium() }()
	m.Run()
}

// newTab opens a window with cookies of its own, until the test ends.
func newTab(t *testing.T) browser {
	t.Helper()
	ctx, err := chromium()
	if errors.Is(err, errNoChromium) && os.Getenv("SATCHEL_TEST_ALL") == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx, chromedp.WithNewBrowserContext())
	t.Cleanup(cancel)
	return browser{t, ctx}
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
	b.has(want)
}

func (b browser) words() string {
	b.Helper()
	return read(b, chromedp.Evaluate[string]("document.body.innerText"))
}

func (b browser) has(texts ...string) {
	b.Helper()
	got := b.words()
	for _, want := range texts {
		if !strings.Contains(got, want) {
			b.Fatalf("the page lacks %q:\n%s", want, got)
		}
	}
}

func (b browser) lacks(text string) {
	b.Helper()
	if got := b.words(); strings.Contains(got, text) {
		b.Fatalf("the page has %q:\n%s", text, got)
	}
}

// open loads one of a console's pages, which must have the text.
func (b browser) open(s *site, path, want string) {
	b.Helper()
	b.load(chromedp.Navigate(s.url+path), want)
}

// enter gives a field a value.
func enter(selector, text string) step { return chromedp.SetValue(chromedp.CSS(selector), text) }

func press(selector string) step { return chromedp.Click(chromedp.CSS(selector)) }

// signIn is signInAs for an admin called "operator".
func (b browser) signIn(s *site) {
	b.Helper()
	b.signInAs(s, "operator", office.RoleAdmin)
}

// signInAs gives the browser a session, and opens the first page.
func (b browser) signInAs(s *site, name string, role office.Role) {
	b.Helper()
	b.setSession(s, name, role)
	b.open(s, "/", "Sign out")
}

func (b browser) setSession(s *site, name string, role office.Role) {
	b.Helper()
	cookie := s.sessionFor(name, role)
	b.do(chromedp.Navigate("about:blank"))
	params := network.SetCookieParams{Name: cookie.Name, Value: cookie.Value, URL: s.url}
	if _, err := chromedp.Call(b.ctx, network.SetCookie, params); err != nil {
		b.Fatal(err)
	}
}

// layoutFaults is a script that says what is wrong with a page's layout.
const layoutFaults = `[
	document.documentElement.scrollWidth > innerWidth && "it scrolls sideways",
	getComputedStyle(document.body).margin != "0px" && "it has no style",
	...[...document.querySelectorAll("input:not([type=hidden]), select, textarea")]
		.map(e => !e.labels.length && !e.ariaLabel && e.name + " has no label"),
].filter(Boolean).join("; ")`

// checkLayout checks a page wide and narrow. With $SATCHEL_SCREENSHOTS it saves pictures in that folder.
func (b browser) checkLayout(name string) {
	b.Helper()
	for _, screen := range []struct {
		width  int64
		scheme string
	}{{375, "dark"}, {1200, "light"}} {
		b.do(chromedp.EmulateViewport(screen.width, 700))
		media := emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
			b.Fatal(err)
		}
		if faults := read(b, chromedp.Evaluate[string](layoutFaults)); faults != "" {
			b.Errorf("%s at %d pixels: %s", name, screen.width, faults)
		}
		if dir := os.Getenv("SATCHEL_SCREENSHOTS"); dir != "" {
			path := filepath.Join(dir, fmt.Sprintf("%s-%d.png", name, screen.width))
			picture := read(b, chromedp.FullScreenshot(100))
			if err := os.WriteFile(path, picture, 0o666); err != nil {
				b.Fatal(err)
			}
		}
	}
}

func TestInABrowser(t *testing.T) {
	t.Run("a corrected reject reaches another node", func(t *testing.T) {
		b, f := newTab(t), weekOldFleet(t)
		s := serve(f)
		b.signIn(s)
		b.checkLayout("fleet")
		for _, page := range [][3]string{
			{"node", "/nodes/van-01", "Where it stands"},
			{"rejects", "/rejects", "By cause"},
			{"held", "/rejects/2", "waits behind"},
			{"cycles", "/cycles", "Time taken"},
			{"lists", "/lists", "van-07"},
			{"conflicts", "/conflicts", "owed"},
			{"explain", "/explain?table=line&key=1100", "van-04"},
			{"missing", "/nodes/van-1", "did you mean"},
			{"reject", "/rejects/1", "555 0100"},
		} {
			b.load(chromedp.Navigate(s.url+page[1]), page[2])
			b.checkLayout(page[0])
		}
		phone := chromedp.CSS(`[aria-label="Value for phone"]`)
		b.do(chromedp.SendKeys(phone, kb.End+kb.Backspace+kb.Backspace+"42"))
		b.load(chromedp.SendKeys(phone, kb.Enter), "1 would be applied, 1 would be released")
		b.checkLayout("trial")
		f.HQ.Expect("SELECT phone FROM shop WHERE id = 11", "555 0100")
		b.load(press("[name=confirm]"), "set phone to '555 0142' in change 1")
		b.checkLayout("applied")
		f.Settle(1)
		f.Node("van-04").Expect("SELECT phone, town, quantity FROM shop, line WHERE shop.id = 11 AND line.id = 701",
			"555 0142|Millbrook|12")

		b.load(chromedp.Navigate(s.url+"/rejects"), "By cause")
		b.do(press(`[name=id][value="4"]`), press(`[name=id][value="6"]`),
			chromedp.SetValue(chromedp.CSS("select[name=how]"), "discard"))
		b.load(press("[value=ticked]"), "2 would be discarded")
		b.checkLayout("selection")
		b.load(press("[value=confirm]"), "2 discarded")
		f.Expect("van-02 open collision", "van-04 open constraint")
	})

	t.Run("values that were not edited stay exact", func(t *testing.T) {
		f := fleettest.New(t, fleettest.SQLite,
			`CREATE TABLE odd (id INTEGER PRIMARY KEY, n INTEGER, crlf TEXT, cr TEXT, lead TEXT, raw TEXT, nul TEXT,
				unset TEXT, blank TEXT, huge TEXT, bytes BLOB, real, digits, markup TEXT,
				to_null TEXT, to_empty TEXT, edited TEXT)`,
			"tables: {odd: {send: all, check: n > 0}}")
		const untouched = `SELECT hex(crlf), hex(cr), hex(lead), hex(raw), hex(nul), quote(unset), quote(blank),
			length(huge), quote(bytes), quote(real), quote(digits), markup FROM odd`
		node := f.Add("a")
		node.Write(labelled("<script>document.title = 1</script>"+strings.Repeat("wide", 100)),
			`INSERT INTO odd VALUES (1, -1,
				'a' || char(13, 10) || 'b', 'a' || char(13) || 'b', char(10) || ' a ',
				CAST(x'61ff62' AS TEXT), CAST(x'610062' AS TEXT),
				NULL, '', hex(zeroblob(500000)), x'00ff', 0.1 + 0.2, '007',
				'</textarea>"><img src=x>&amp; as long as it takes to need a box',
				'x', NULL, 'a' || char(13, 10) || 'b')`)
		want := node.Text(untouched)
		f.Settle(1)
		b, s := newTab(t), serve(f)
		b.signIn(s)
		b.load(chromedp.Navigate(s.url+"/rejects/1"), "<script>")
		b.checkLayout("odd")
		b.do(chromedp.SetValue(chromedp.CSS(`[aria-label="Value for n"]`), "5"),
			chromedp.SetValue(chromedp.CSS(`[aria-label="Value for edited"]`), "a\nb\nc"),
			chromedp.SetValue(chromedp.CSS(`[aria-label="Or for to_null, use"]`), "null"),
			chromedp.SetValue(chromedp.CSS(`[aria-label="Or for to_empty, use"]`), "empty"))
		b.load(press("#trial"), "1 would be applied")
		b.load(press("[name=confirm]"), "1 applied")
		f.HQ.Expect(untouched, want)
		f.HQ.Expect("SELECT quote(n), quote(to_null), quote(to_empty), hex(edited) FROM odd",
			"5|NULL|''|610D0A620D0A63")
		detail, err := f.Hub.Rejects.Detail(t.Context(), 1, 0, 0)
		f.Must(err)
		if event := detail.History[0]; event.By != "operator" || len(event.Correction.Set) != 4 {
			edits := describeCorrection(event.Correction)
			t.Errorf("the history has %q by %s, want 4 edits by operator", edits, event.By)
		}
	})
}
