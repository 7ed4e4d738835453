package main

import (
	"fmt"
	"log/slog"
	"net"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name:    "hub serve",
		summary: "Answer nodes over HTTP, run cycles, and serve the console",
		about: `Runs until it is stopped. Cycles run whenever there is work, or on the schedule
that ` + "`cycles`" + ` in satchel.yaml gives. The log goes to standard error, and the
console's address to standard output. While there is no account, that is a link which
signs in once. An OpenID Connect client's secret is read from $SATCHEL_OIDC_CLIENT_SECRET.
At a branch, it also syncs with the hub above.`,
		example: "satchel hub serve\nsatchel hub serve --listen :8443 --tls-cert hub.pem --tls-key hub.key",
		flags: hubFlags(consoleFlags(
			&cli.StringFlag{Name: "listen", Value: "127.0.0.1:8470", Usage: "take the nodes' calls at `ADDR`"},
			&cli.StringFlag{Name: "tls-cert", Usage: "serve HTTPS with the certificate in `FILE`"},
			&cli.StringFlag{Name: "tls-key", Usage: "the certificate's key is in `FILE`"},
			&cli.StringFlag{Name: "tls-client-ca", Usage: "require a client certificate from an authority in `FILE`"},
			&cli.BoolFlag{Name: "verbose", Usage: "log idle calls and cycles too"},
			&cli.BoolFlag{Name: "json", Usage: "write the log as JSON"})...),
		run: hubServe,
	})
}

func hubServe(c *invocation) error {
	options, err := c.serveOptions()
	if err != nil {
		return err
	}
	log := options.Logger
	h, err := c.openHubWarning(func(err error) { log.Warn("warning", "error", err) })
	if err != nil {
		return err
	}
	defer h.Close()
	changed, err := h.RulesChanged(c.ctx)
	if err != nil {
		return err
	}
	if changed {
		log.Warn("warning", "error", c.rulesChangedText())
	}
	options.Listener, err = c.listen("listen")
	if err != nil {
		return err
	}
	defer options.Listener.Close()
	return c.serveAll(h, options)
}

// serveOptions reads the flags of `hub serve`. It leaves out the listener.
func (c *invocation) serveOptions() (options office.ServeOptions, err error) {
	logging := &slog.HandlerOptions{}
	if c.flags.Bool("verbose") {
		logging.Level = slog.LevelDebug
	}
	options.HookOutput = c.stdout
	options.Logger = slog.New(slog.NewTextHandler(c.stderr, logging))
	if c.wantsJSON() {
		options.Logger = slog.New(slog.NewJSONHandler(c.stderr, logging))
	}
	cert := c.flags.String("tls-cert")
	key := c.flags.String("tls-key")
	switch {
	case cert != "" && key != "":
		options.TLS, err = office.ServerTLS(cert, key, c.flags.String("tls-client-ca"))
	case c.flags.IsSet("tls-cert") || c.flags.IsSet("tls-key") || c.flags.IsSet("tls-client-ca"):
		err = usagef("HTTPS needs both --tls-cert and --tls-key")
	}
	return options, err
}

// listen opens the address that a flag names.
func (c *invocation) listen(flag string) (net.Listener, error) {
	address := c.flags.String(flag)
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, usagef("--%s %q is not an address such as 127.0.0.1:8470, or :8470 for every interface",
			flag, address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --%s", err, flag)
	}
	return listener, nil
}
