package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var updateManual = flag.Bool("update", false, "rewrite the reference in docs/commands.md")

func TestManualHasEveryCommandAndFlag(t *testing.T) {
	const path, mark = "../../docs/commands.md", "-update -->\n"
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	head, have, _ := strings.Cut(strings.ReplaceAll(string(content), "\r", ""), mark)
	var want strings.Builder
	top := commands[""].children()
	for _, group := range top {
		if group.run == nil {
			fmt.Fprintf(&want, "\n## %s\n", group.summary)
			for _, cmd := range group.children() {
				writeReference(&want, cmd)
			}
		}
	}
	want.WriteString("\n## At a node, and anywhere\n")
	for _, cmd := range top {
		if cmd.run != nil {
			writeReference(&want, cmd)
		}
	}
	if *updateManual {
		if err := os.WriteFile(path, []byte(head+mark+want.String()), 0o666); err != nil {
			t.Fatal(err)
		}
		return
	}
	if diff := cmp.Diff(want.String(), have); diff != "" {
		t.Errorf("docs/commands.md is behind the help; run `go test ./cmd/satchel -run Manual -update`\n%s", diff)
	}
}

func writeReference(w *strings.Builder, cmd *command) {
	fmt.Fprintf(w, "\n### `%s`\n\n%s.\n", strings.TrimSpace(cmd.fullName()+" "+cmd.args), cmd.summary)
	if cmd.about != "" {
		fmt.Fprintf(w, "\n%s\n", strings.TrimSpace(cmd.about))
	}
	heading := "\n| Flag | Meaning |\n| --- | --- |\n"
	for _, flag := range cmd.flags {
		if flag.Names()[0] != "config" {
			spelling, meaning := describeFlag(flag)
			cell := strings.NewReplacer("|", `\|`).Replace
			fmt.Fprintf(w, "%s| `%s` | %s |\n", heading, cell(spelling), cell(meaning))
			heading = ""
		}
	}
	fmt.Fprintf(w, "\n```sh\n%s\n```\n", strings.TrimSpace(cmd.example))
}
