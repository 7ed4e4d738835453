package main

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/model/protocol"
)

func (c *invocation) help(to io.Writer, cmd *command) {
	w := tabwriter.NewWriter(to, 0, 0, 3, ' ', 0)
	defer w.Flush()
	fmt.Fprintf(w, "%s.\n\nUsage: %s\n", cmd.summary, cmd.usage())
	if cmd.about != "" {
		fmt.Fprintf(w, "\n%s\n", strings.TrimSpace(cmd.about))
	}
	if cmd.run == nil {
		fmt.Fprintln(w, "\nCommands:")
		for _, child := range cmd.children() {
			fmt.Fprintf(w, "  %s\t%s\n", strings.TrimSpace(child.word()+" "+child.args), child.summary)
		}
	}
	if len(cmd.flags) > 0 {
		fmt.Fprintln(w, "\nFlags:")
		for _, flag := range cmd.flags {
			spelling, meaning := describeFlag(flag)
			fmt.Fprintf(w, "  %s\t%s\n", spelling, meaning)
		}
	}
	fmt.Fprintln(w, "\nExamples:")
	for line := range strings.SplitSeq(strings.TrimSpace(cmd.example), "\n") {
		fmt.Fprintf(w, "  %s\n", strings.TrimSpace(line))
	}
	if cmd.run == nil {
		fmt.Fprintf(w, "\nRun `%s --help` for more on one.\n", cmd.usage())
	}
}

// describeFlag returns a flag as it is typed, and what it does.
func describeFlag(f cli.Flag) (spelling, meaning string) {
	flag := f.(cli.DocGenerationFlag)
	spelling = "--" + flag.Names()[0]
	meaning = flag.GetUsage()
	if !flag.TakesValue() {
		return spelling, meaning
	}
	name := "VALUE"
	if parts := strings.SplitN(meaning, "`", 3); len(parts) == 3 {
		name = parts[1]
		meaning = strings.Join(parts, "")
	}
	value := flag.GetValue()
	if repeats(flag) {
		meaning += " (may repeat)"
	} else if value != "" && value != "0" && value != "0s" {
		meaning += " (default " + value + ")"
	}
	return spelling + " " + name, meaning
}

// version is what the build recorded: a release, or a commit.
func version() string {
	return fmt.Sprintf("%s %s %s/%s", protocol.Release(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
