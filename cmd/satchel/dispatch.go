package main

import (
	"io"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/rules"
)

// dispatch runs a command line. It is the only place that knows the ways of
// package cli, which left alone takes a flag after an argument for an argument,
// reads 010 as 8, splits values at commas, and takes an argument "help" for a
// command.
func dispatch(c *invocation, words []string) (err error) {
	help := len(words) > 0 && words[0] == "help"
	if help {
		words = words[1:]
	}
	c.command, words, err = findCommand(words)
	if err != nil {
		return err
	}
	cmd := c.command
	flags, args, asked, err := splitFlags(cmd, words)
	switch {
	case help || asked:
		c.help(c.stdout, cmd)
		return nil
	case err != nil:
		return err
	case cmd.run == nil && len(flags) > 0:
		c.printf("satchel %s", version())
		return nil
	case cmd.run == nil && cmd.name != "":
		return usagef("name a command: %s", strings.Join(wordsOf(cmd.children()), ", "))
	case cmd.run == nil:
		c.help(c.stdout, cmd)
		return nil
	}
	if err := cmd.checkCount(args); err != nil {
		return err
	}
	app := &cli.App{
		Flags: cmd.flags, HideHelp: true, DisableSliceFlagSeparator: true,
		Writer: io.Discard, ErrWriter: io.Discard, ExitErrHandler: func(*cli.Context, error) {},
		OnUsageError: func(_ *cli.Context, err error, _ bool) error {
			return usagef("%s", rewordFlagError.Replace(err.Error()))
		},
		Action: func(parsed *cli.Context) error {
			c.flags = parsed
			c.args = args
			c.typed = words
			return cmd.run(c)
		},
	}
	return app.RunContext(c.ctx, append([]string{cmd.fullName()}, flags...))
}

// rewordFlagError puts an error of package cli into this program's words.
var rewordFlagError = strings.NewReplacer(
	"flag -", "--",
	"for -", "for --",
	"parse error", "see the flag's help for what it takes")

// findCommand returns the command that the words name, and the other words. Flags may
// stand before it, and of those only --config takes a value.
func findCommand(words []string) (cmd *command, rest []string, err error) {
	cmd = commands[""]
	for ; len(words) > 0 && cmd.run == nil; words = words[1:] {
		switch word := words[0]; {
		case word == "--config" && len(words) > 1:
			rest = append(rest, word, words[1])
			words = words[1:]
		case isFlag(word):
			rest = append(rest, word)
		case word == "help":
			rest = append(rest, "--help")
		case cmd.child(word) != nil:
			cmd = cmd.child(word)
		default:
			return cmd, nil, usagef("%q is not a command of `%s`; did you mean `%s`?",
				word, cmd.fullName(), nearest(cmd, word).fullName())
		}
	}
	return cmd, append(rest, words...), nil
}

// nearest guesses which command a mistyped word means. It prefers a command of that very name in another
// group to a similar name in this group.
func nearest(group *command, word string) *command {
	root := commands[""]
	for _, other := range append([]*command{root}, root.children()...) {
		if found := other.child(word); found != nil {
			return found
		}
	}
	return group.child(rules.Nearest(word, wordsOf(group.children())))
}

func wordsOf(cmds []*command) (words []string) {
	for _, cmd := range cmds {
		words = append(words, cmd.word())
	}
	return words
}

// isFlag is false for "-" and for a negative number.
func isFlag(word string) bool {
	return len(word) > 1 && word[0] == '-' && (word[1] < '0' || word[1] > '9')
}

// splitFlags separates flags from arguments, and reports whether help was asked for.
func splitFlags(cmd *command, words []string) (flags, args []string, help bool, err error) {
	given := map[string]bool{}
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "--" {
			return flags, append(args, words[i+1:]...), false, nil
		}
		if !isFlag(word) {
			args = append(args, word)
			continue
		}
		name, text, attached := strings.Cut(strings.TrimLeft(word, "-"), "=")
		flag := cmd.flag(name)
		switch {
		case name == "help" || name == "h":
			return nil, nil, true, nil
		case flag == nil:
			return nil, nil, false, unknownFlag(cmd, name)
		case given[name] && !repeats(flag):
			return nil, nil, false, usagef("--%s is given twice, and takes one value", name)
		case !flag.TakesValue():
			flags = append(flags, word)
			continue
		case attached:
		case i+1 == len(words) || strings.HasPrefix(words[i+1], "--"):
			// `--note --dry-run` must not run for real.
			return nil, nil, false, usagef("--%s needs a value; "+
				"write one that starts with dashes as --%[1]s=VALUE", name)
		default:
			i++
			text = words[i]
		}
		word, err = normalizeFlag(flag, text)
		if err != nil {
			return nil, nil, false, err
		}
		flags = append(flags, word)
		given[name] = true
	}
	return flags, args, false, nil
}

func repeats(flag cli.Flag) bool {
	slice, ok := flag.(cli.DocGenerationSliceFlag)
	return ok && slice.IsSliceFlag()
}

func unknownFlag(cmd *command, name string) error {
	known := []string{"help"}
	for _, flag := range cmd.flags {
		known = append(known, flag.Names()[0])
	}
	return usagef("`%s` has no flag --%s; the nearest is --%s", cmd.fullName(), name, rules.Nearest(name, known))
}

// normalizeFlag spells a flag so that package cli takes its value as it was meant.
func normalizeFlag(flag cli.Flag, text string) (string, error) {
	name := flag.Names()[0]
	switch flag := flag.(type) {
	case *cli.StringSliceFlag:
		flag.KeepSpace = true
	case *cli.IntFlag, *cli.Int64Flag, *cli.UintFlag, *cli.Uint64Flag:
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return "", usagef("--%s takes a whole number, and %q is not one", name, text)
		}
		text = strconv.FormatInt(n, 10)
	}
	return "--" + name + "=" + text, nil
}
