package main

import (
	"bytes"
	"context"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func testCall() (*invocation, *bytes.Buffer) {
	out := &bytes.Buffer{}
	return &invocation{ctx: context.Background(), stdout: &output{writer: out}, stderr: out}, out
}

var (
	exampleCall = regexp.MustCompile(`satchel( ('[^']*'|"[^"]*"|[^\s|)#<>'"])+)+`)
	exampleWord = regexp.MustCompile(`('[^']*'|"[^"]*"|\S)+`)
)

func TestEveryHelpHasAnExampleThatParses(t *testing.T) {
	for _, cmd := range commands {
		c, out := testCall()
		if err := dispatch(c, append(strings.Fields(cmd.name), "--help")); err != nil {
			t.Fatal(err)
		}
		_, examples, _ := strings.Cut(out.String(), "\nExamples:\n")
		examples, _, _ = strings.Cut(examples, "\n\n")
		if !strings.Contains(examples, cmd.fullName()) {
			t.Errorf("the help of `%s` has no example of it", cmd.fullName())
		}
		for _, example := range exampleCall.FindAllString(examples, -1) {
			if err := parseExample(example); err != nil {
				t.Errorf("%s: %v", example, err)
			}
		}
	}
}

// parseExample fails unless a command line has a command, and that command's flags and number of arguments.
func parseExample(example string) error {
	cmd, words, err := findCommand(exampleWord.FindAllString(example, -1)[1:])
	if err != nil {
		return err
	}
	_, args, _, err := splitFlags(cmd, words)
	if err != nil {
		return err
	}
	return cmd.checkCount(args)
}

// probe runs a command line against a command that does only what the test asks.
func probe(t *testing.T, run func(*invocation) error, words ...string) error {
	t.Helper()
	flags := []cli.Flag{&cli.IntFlag{Name: "count"}, sinceFlag()}
	register(command{name: "probe", args: "[WORD…]", run: run, flags: flags})
	defer delete(commands, "probe")
	c, _ := testCall()
	return dispatch(c, append([]string{"probe"}, words...))
}

func TestNumbersAreDecimal(t *testing.T) {
	var got []any
	run := func(c *invocation) error {
		got = []any{c.flags.Int("count"), c.args}
		return nil
	}
	if err := probe(t, run, "-7", "--count", "010", "-"); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]any{10, []string{"-7", "-"}}, got); diff != "" {
		t.Error(diff)
	}
	if err := probe(t, run, "--count", "0x10"); err == nil || !strings.Contains(err.Error(), "--count") {
		t.Errorf("0x10 gave %v", err)
	}
}

func TestSince(t *testing.T) {
	since := func(text string) (at time.Time, err error) {
		err = probe(t, func(c *invocation) (err error) {
			at, err = c.since()
			return err
		}, "--since", text)
		return at, err
	}
	for text, want := range map[string]time.Time{
		"2d":                   time.Now().Add(-48 * time.Hour),
		"2027-01-31":           time.Date(2027, 1, 31, 0, 0, 0, 0, time.Local),
		"2027-01-31 09:30":     time.Date(2027, 1, 31, 9, 30, 0, 0, time.Local),
		"2027-01-31T09:30:00Z": time.Date(2027, 1, 31, 9, 30, 0, 0, time.UTC),
	} {
		if got, err := since(text); err != nil || got.Sub(want).Abs() > 10*time.Minute {
			t.Errorf("%s gave %v, %v", text, got, err)
		}
	}
	if _, err := since("2"); err == nil {
		t.Error("a bare number was taken")
	}
}

func TestRenamed(t *testing.T) {
	for word, want := range map[string]office.Rename{
		"a.b=c":         {Table: "a", Column: "b", To: "c"},
		"a=b":           {Table: "a", To: "b"},
		"sales.a.b=c":   {Table: "sales.a", Column: "b", To: "c"},
		`"sales.a"=b`:   {Table: "sales.a", To: "b"},
		`a."no. 1"=one`: {Table: "a", Column: "no. 1", To: "one"},
	} {
		if got, err := parseRename(word); err != nil || got != want {
			t.Errorf("%s gave %+v, %v", word, got, err)
		}
	}
	for _, word := range []string{"a", "a=", "=b", "a.=b", ".a=b"} {
		if _, err := parseRename(word); err == nil {
			t.Errorf("%s was taken", word)
		}
	}
}

func TestOutputIsSafeAndAligned(t *testing.T) {
	c, out := testCall()
	c.printf("%s %v %d", office.Half("a\x1b[2J\nb"), os.NewSyscallError("\a", os.ErrClosed), 1)
	rows := newTable("NAME", "N>")
	rows.add("東京", 1)
	rows.add("a\tb", 200)
	c.printTable(rows)
	want := `a\x1b[2J\nb \a: file already closed 1
NAME    N
東京    1
a\tb  200
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestMovesOfALargeFleetFitAScreen(t *testing.T) {
	var moves []office.Move
	for i := range 2000 {
		moves = append(moves, office.Move{Node: "n" + comma(i), Table: "account", Gains: 2, Loses: i % 2})
	}
	c, out := testCall()
	printMoves(c, moves)
	want := `
TABLE     ROWS             NODES
account  4,000  gained by  n0 (2), n1 (2), n2 (2) and 1,997 more
account  1,000  lost by    n1 (1), n3 (1), n5 (1) and 997 more
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestCommandsToPasteSuitGoRun(t *testing.T) {
	defer func(was string) { os.Args[0] = was }(os.Args[0])
	t.Chdir("../..")
	for started, want := range map[string]string{
		"satchel":                              "satchel",
		"./satchel":                            "./satchel",
		"/tmp/go-build123456/b001/exe/satchel": "go run ./cmd/satchel",
		"/cache/ab/" + strings.Repeat("ab", 32) + "-d/satchel": "go run ./cmd/satchel",
	} {
		os.Args[0] = started
		if program() != want {
			t.Errorf("%s is spelled %s", started, program())
		}
	}
}
