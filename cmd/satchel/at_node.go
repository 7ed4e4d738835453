package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/ops/hook"
)

// onNode makes a command's run out of work on the node that its first argument names.
func onNode(work func(*call, *client.Node) error) func(*call) error {
	return func(c *call) error {
		n, err := client.Open(c.args[0], client.Options{Warn: c.warn})
		if err != nil {
			return err
		}
		defer n.Close()
		return work(c, n)
	}
}

// lineFlags adds those of every command that calls the hub to a command's own.
func lineFlags(own ...cli.Flag) []cli.Flag {
	flags := append(own,
		&cli.StringFlag{Name: "timeout", Usage: "give up waiting and comms after this `DURATION`, such as 90s"},
		&cli.StringFlag{Name: "ca", Usage: "also trust the certificate authorities in `FILE`"},
		&cli.StringFlag{Name: "cert", Usage: "show the hub the client certificate in `FILE`"},
		&cli.StringFlag{Name: "key", Usage: "the client certificate's key is in `FILE`"})
	for _, phase := range []client.Phase{client.PreComms, client.Comms, client.PostComms} {
		for _, when := range []string{"before", "after"} {
			flags = append(flags, &cli.StringFlag{Name: when + "-" + string(phase), Usage: fmt.Sprintf("run the shell `COMMAND` %s %s", when, phase)})
		}
	}
	return flags
}

func viaFlag() cli.Flag {
	return &cli.StringFlag{Name: "via", Usage: "reach the hub by this `URL|DIR` (default: its url, else its mailbox)"}
}

// syncOptions reads lineFlags and --via for the database at path. own is where
// its hub is by default.
func (c *call) syncOptions(path, name, own string) (client.SyncOptions, error) {
	o := client.SyncOptions{
		Via: c.String("via"), HTTP: client.HTTPOptions{CAFile: c.String("ca"), CertFile: c.String("cert"), KeyFile: c.String("key")},
	}
	if c.IsSet("via") && o.Via == "" {
		return o, usagef("--via is empty; give a URL or a folder")
	}
	if text := c.String("timeout"); text != "" {
		var ok bool
		o.Timeout, ok = rules.ParseDuration(text)
		if !ok || o.Timeout <= 0 {
			return o, usagef("--timeout %q is not a duration such as 90s or 10m", text)
		}
	}
	run := func(ctx context.Context, when string, phase client.Phase, facts map[string]any) error {
		env := map[string]string{"SATCHEL_HOOK": when + "_" + string(phase), "SATCHEL_DB": path, "SATCHEL_NODE": name, "SATCHEL_VIA": cmp.Or(o.Via, own)}
		for name, fact := range facts {
			env["SATCHEL_"+name] = fmt.Sprint(fact)
		}
		return hook.Run(ctx, c.String(when+"-"+string(phase)), env, c.stderr)
	}
	bar := &transferBar{}
	if file, ok := c.stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		bar.terminal, o.Progress = file, bar.show
	}
	o.Before = func(ctx context.Context, phase client.Phase) error { return run(ctx, "before", phase, nil) }
	o.After = func(ctx context.Context, phase client.Phase, r client.Result, err error) error {
		bar.clear()
		facts := map[string]any{
			"ERROR": "", "PACKED": r.Packed, "FILES_SENT": r.FilesSent, "FILES_RECEIVED": r.FilesReceived,
			"CHANGES": r.Changes, "VERDICTS": r.Verdicts, "REJECTS": r.Rejects, "TABLES": strings.Join(r.Tables, "\n"),
		}
		if err != nil {
			facts["ERROR"] = err
		}
		return run(ctx, "after", phase, facts)
	}
	return o, nil
}

// transferBar shows the progress of comms, once that has lasted a moment.
type transferBar struct {
	terminal *os.File
	began    time.Time
	bar      *progressbar.ProgressBar
}

func (b *transferBar) show(done, total int64) {
	if b.began.IsZero() {
		b.began = time.Now()
	}
	if time.Since(b.began) < 500*time.Millisecond || total <= 0 {
		return
	}
	// The total can grow, so the bar is kept one byte from finishing.
	if b.bar == nil {
		b.bar = progressbar.NewOptions64(total+1, progressbar.OptionSetWriter(b.terminal), progressbar.OptionShowBytes(true),
			progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetWidth(20))
	} else if b.bar.GetMax64() != total+1 {
		b.bar.ChangeMax64(total + 1)
	}
	_ = b.bar.Set64(done) // a terminal that has gone must not stop the transfer
}

func (b *transferBar) clear() {
	if b.bar != nil {
		_ = b.bar.Clear() // as in show
	}
	b.bar, b.began = nil, time.Time{}
}
