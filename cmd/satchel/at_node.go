package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/ops/hook"
)

// onNode returns a command's run function, which opens the node that the first argument names and calls work.
func onNode(work func(*invocation, *client.Node) error) func(*invocation) error {
	return func(c *invocation) error {
		n, err := client.Open(c.args[0], client.Options{Warn: c.warn})
		if err != nil {
			return err
		}
		defer n.Close()
		return work(c, n)
	}
}

// syncFlags adds the flags of every command that calls the hub to a command's own flags.
func syncFlags(own ...cli.Flag) []cli.Flag {
	flags := append(own,
		&cli.StringFlag{Name: "timeout", Usage: "give up waiting and comms after this `DURATION`, such as 90s"},
		&cli.StringFlag{Name: "ca", Usage: "also trust the certificate authorities in `FILE`"},
		&cli.StringFlag{Name: "cert", Usage: "show the hub the client certificate in `FILE`"},
		&cli.StringFlag{Name: "key", Usage: "the client certificate's key is in `FILE`"})
	for _, phase := range []client.Phase{client.PreComms, client.Comms, client.PostComms} {
		for _, when := range []string{"before", "after"} {
			usage := fmt.Sprintf("run the shell `COMMAND` %s %s", when, phase)
			flags = append(flags, &cli.StringFlag{Name: when + "-" + string(phase), Usage: usage})
		}
	}
	return flags
}

func viaFlag() cli.Flag {
	return &cli.StringFlag{Name: "via", Usage: "reach the hub by this `URL|DIR` (default: its url, else its mailbox)"}
}

// syncOptions reads syncFlags and --via for the node with that path and name. defaultVia is how the
// node reaches its hub without --via.
func (c *invocation) syncOptions(path, name, defaultVia string) (client.SyncOptions, error) {
	o := client.SyncOptions{
		Via: c.flags.String("via"),
		HTTP: client.HTTPOptions{
			CAFile: c.flags.String("ca"), CertFile: c.flags.String("cert"), KeyFile: c.flags.String("key"),
		},
	}
	if c.flags.IsSet("via") && o.Via == "" {
		return o, usagef("--via is empty; give a URL or a folder")
	}
	if text := c.flags.String("timeout"); text != "" {
		var ok bool
		o.Timeout, ok = rules.ParseDuration(text)
		if !ok || o.Timeout <= 0 {
			return o, usagef("--timeout %q is not a duration such as 90s or 10m", text)
		}
	}
	runHook := func(ctx context.Context, when string, phase client.Phase, facts map[string]any) error {
		env := map[string]string{
			"SATCHEL_HOOK": when + "_" + string(phase),
			"SATCHEL_DB":   path,
			"SATCHEL_NODE": name,
			"SATCHEL_VIA":  cmp.Or(o.Via, defaultVia),
		}
		for name, fact := range facts {
			env["SATCHEL_"+name] = fmt.Sprint(fact)
		}
		return hook.Run(ctx, c.flags.String(when+"-"+string(phase)), env, c.stderr)
	}
	bar := &transferBar{}
	if file, ok := c.stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		bar.terminal = file
		o.Progress = bar.show
	}
	o.Before = func(ctx context.Context, phase client.Phase) error { return runHook(ctx, "before", phase, nil) }
	o.After = func(ctx context.Context, phase client.Phase, r client.Result, err error) error {
		bar.clear()
		return runHook(ctx, "after", phase, phaseFacts(r, err))
	}
	return o, nil
}

// phaseFacts returns what the hook after a phase finds in its environment, without the prefix SATCHEL_.
func phaseFacts(r client.Result, failure error) map[string]any {
	facts := map[string]any{
		"ERROR": "", "PACKED": r.Packed, "FILES_SENT": r.FilesSent, "FILES_RECEIVED": r.FilesReceived,
		"CHANGES": r.Changes, "VERDICTS": r.Verdicts, "REJECTS": r.Rejects, "TABLES": strings.Join(r.Tables, "\n"),
	}
	if failure != nil {
		facts["ERROR"] = failure
	}
	return facts
}
