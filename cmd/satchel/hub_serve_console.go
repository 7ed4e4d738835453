package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/line/comms/server"
	"github.com/satchel/satchel/internal/ops/console"
	"github.com/satchel/satchel/internal/ops/monitor"
)

// consoleFlags adds the flags of the console, metrics and alerts to the other flags of `hub serve`.
func consoleFlags(own ...cli.Flag) []cli.Flag {
	return append(own,
		&cli.StringFlag{
			Name: "console", Value: "127.0.0.1:8471",
			Usage: "serve the web console at `ADDR`, or with off, not at all",
		},
		&cli.StringFlag{
			Name:  "console-url",
			Usage: "browsers reach the console at `URL`, through a proxy or by another name",
		},
		&cli.StringFlag{Name: "oidc-issuer", Usage: "operators can sign in at the OpenID Connect provider at `URL`"},
		&cli.StringFlag{Name: "oidc-client-id", Usage: "the provider knows the console by this `ID`"},
		&cli.StringFlag{
			Name:  "oidc-claim",
			Usage: "the claim `NAME` holds an account's name (default: a verified email)",
		},
		&cli.StringFlag{Name: "metrics", Usage: "serve Prometheus metrics at `ADDR`/metrics, with no login"},
		&cli.StringFlag{Name: "alert-webhook", Usage: "post alerts as JSON to `URL` (default $SATCHEL_ALERT_WEBHOOK)"},
		&cli.StringFlag{
			Name:  "alert-command",
			Usage: "run `COMMAND` for each alert, with the facts in its environment",
		},
		overdueFlag())
}

// serveAll is h.Serve, with the console, metrics and alerts beside it.
func (c *invocation) serveAll(h *office.Hub, options office.ServeOptions) error {
	watching, err := c.monitorOptions(options.Logger)
	if err != nil {
		return err
	}
	m := monitor.New(h, watching)
	options.OnCycle, options.OnCall = m.OnCycle, m.OnCall

	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(c.ctx)
	defer stop()
	host := func(what string, listener net.Listener, handler http.Handler) {
		options.Logger.Info("serving the "+what, "address", listener.Addr().String())
		running.Go(func() { serveUntil(ctx, listener, handler, options.Logger) })
	}
	if address := c.flags.String("metrics"); address != "" && address != "off" {
		listener, err := c.listen("metrics")
		if err != nil {
			return err
		}
		mux := http.NewServeMux()
		handler := m.Metrics()
		if onLoopback(listener) {
			handler = console.OnlyAt("localhost", handler)
		}
		mux.Handle("GET /metrics", handler)
		host("metrics", listener, mux)
	}
	if c.flags.String("console") != "off" {
		listener, url, err := c.listenForConsole(options)
		if err != nil {
			return err
		}
		pages, err := console.New(h, console.Options{URL: url, Overdue: watching.Overdue, Provider: c.provider()})
		if err != nil {
			return usageError{errors.Join(err, listener.Close())}
		}
		host("console", listener, pages)
		link, err := pages.Link(ctx)
		if err != nil {
			return err
		}
		c.printf("Console: %s", link) // not in the log: it may be a secret
	}
	running.Go(func() { m.Run(ctx) })
	return h.Serve(ctx, options)
}

func (c *invocation) provider() console.Provider {
	return console.Provider{
		Issuer:       c.flags.String("oidc-issuer"),
		ClientID:     c.flags.String("oidc-client-id"),
		Claim:        c.flags.String("oidc-claim"),
		ClientSecret: os.Getenv("SATCHEL_OIDC_CLIENT_SECRET"),
	}
}

func (c *invocation) monitorOptions(log *slog.Logger) (options monitor.Options, err error) {
	options.Warn = func(err error) { log.Warn("warning", "error", err) }
	if address := c.setting("alert-webhook", "SATCHEL_ALERT_WEBHOOK"); address != "" {
		webhook, err := monitor.Webhook(address)
		if err != nil {
			return options, usagef("--alert-webhook: %w", err)
		}
		options.Receivers = append(options.Receivers, webhook)
	}
	if command := c.flags.String("alert-command"); command != "" {
		options.Receivers = append(options.Receivers, monitor.Command(command, c.stdout))
	}
	options.Overdue, err = c.overdue()
	return options, err
}

// listenForConsole returns the console's listener, and the URL at which browsers find it. Beyond
// loopback it uses the hub's certificate, if there is one.
func (c *invocation) listenForConsole(options office.ServeOptions) (net.Listener, string, error) {
	listener, err := c.listen("console")
	if err != nil && !c.flags.IsSet("console") && !c.flags.IsSet("console-url") {
		listener, err = net.Listen("tcp", "127.0.0.1:0") // another process has the usual port
	}
	if err != nil {
		return nil, "", err
	}
	name, _, _ := net.SplitHostPort(c.flags.String("console"))
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	if listener.Addr().(*net.TCPAddr).IP.IsUnspecified() {
		name, _ = os.Hostname()
	}
	scheme := "http://"
	if !onLoopback(listener) && options.TLS != nil {
		config := options.TLS.Clone()
		config.ClientAuth = tls.NoClientCert // those certificates are the nodes'
		listener = tls.NewListener(listener, config)
		scheme = "https://"
	}
	url := cmp.Or(c.flags.String("console-url"), scheme+net.JoinHostPort(cmp.Or(name, "localhost"), port))
	if !onLoopback(listener) && !strings.HasPrefix(url, "https:") {
		options.Logger.Warn("warning", "error", "the console is open to the network without HTTPS; "+
			"give --tls-cert and --tls-key, or put a proxy in front")
	}
	return listener, url, nil
}

func onLoopback(listener net.Listener) bool { return listener.Addr().(*net.TCPAddr).IP.IsLoopback() }

// serveUntil serves until ctx ends, and then gives the requests under way a moment to finish.
func serveUntil(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) {
	web := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	server.LimitUnauthenticated(web)
	defer web.Close()
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		log.Error("stopped serving", "address", listener.Addr().String(), "error", err)
	case <-ctx.Done():
		grace, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_ = web.Shutdown(grace) // Close ends what is left
	}
}
