package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Settings are made once a connection is open, since a pooler refuses most of them at its start.

// fixedSettings make the server write values as pgvalue reads them. The time zone is
// left alone, since the user's triggers and defaults go by it.
var fixedSettings = map[string]string{
	"datestyle":                   "ISO",
	"intervalstyle":               "postgres",
	"extra_float_digits":          "3",
	"bytea_output":                "hex",
	"standard_conforming_strings": "on",
	"jit":                         "off",
}

// defaultSettings can be overridden by the URL, but not by the role or the database, whose time
// limits are meant for applications. With these keepalives, the server ends the
// sessions of a host that has died within 40 seconds.
var defaultSettings = map[string]string{
	"lock_timeout":                        "10s",
	"statement_timeout":                   "0",
	"transaction_timeout":                 "0",
	"idle_in_transaction_session_timeout": "0",
	"tcp_keepalives_idle":                 "20",
	"tcp_keepalives_interval":             "5",
	"tcp_keepalives_count":                "4",
}

// startupOptions are the parameters that are sent while connecting.
var startupOptions = []string{"application_name", "options", "timezone"}

// ignoredOptions are libpq's options that make no difference here.
var ignoredOptions = []string{
	"client_encoding", "fallback_application_name", "sslcompression", "gsslib", "gssdelegation", "load_balance_hosts",
}

// unsupportedOptions are libpq's options that the driver lacks.
var unsupportedOptions = []string{
	"hostaddr", "gssencmode", "requirepeer", "requiressl", "require_auth", "sslcrl", "sslcrldir", "replication",
	"ssl_min_protocol_version", "ssl_max_protocol_version",
}

// unescapedPassword finds a password with bare punctuation, parts of which would be
// taken for a host or a database, and shown.
var unescapedPassword = regexp.MustCompile(`^\w+://[^/?#:]*:([^@=]*[/?#][^@=]*@|[^@/?]*@[^=]*@)`)

// configure reads the URL, and notes the settings of each session.
func (db *database) configure() (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(db.url)
	if err != nil || unescapedPassword.MatchString(db.url) { // the driver's text may quote the URL
		return nil, errors.New("cannot use the database's URL: write postgres://USER:PASSWORD@HOST:PORT/DATABASE, " +
			"with %-escapes for punctuation in the password, and check its options and the files that they name")
	}
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	keepalive, err := takeKeepalive(conn.RuntimeParams)
	if err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: conn.ConnectTimeout, KeepAlive: -1, KeepAliveConfig: keepalive}
	conn.DialFunc = dialer.DialContext
	conn.OnNotice = noteTree
	conn.RuntimeParams, err = db.takeSettings(conn.RuntimeParams)
	if err != nil {
		return nil, err
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		return conn.PgConn().Exec(ctx, db.settingsSQL(conn.PgConn(), "true")).Close()
	}
	if !strings.Contains(db.url, "pool_max_conns") {
		config.MaxConns = poolSize
	}
	return config, nil
}

// takeSettings notes the URL's options that are settings of each session. It returns the
// parameters that are left to send while connecting.
func (db *database) takeSettings(options map[string]string) (map[string]string, error) {
	startup := map[string]string{"application_name": "satchel", "client_encoding": "UTF8"}
	db.settings = maps.Clone(defaultSettings)
	for name, value := range options {
		name = strings.ToLower(name)
		switch {
		case slices.Contains(startupOptions, name):
			startup[name] = value
		case slices.Contains(ignoredOptions, name), name == "gssencmode" && value != "require":
		case slices.Contains(unsupportedOptions, name):
			return nil, fmt.Errorf("the database's URL has the option %s, which Satchel does not support: leave it out",
				name)
		default:
			db.settings[name] = value
			db.settingsInURL = append(db.settingsInURL, name)
		}
	}
	maps.Copy(db.settings, fixedSettings)
	db.setLedgerTimeout = setLockTimeout + literal(db.settings["lock_timeout"])
	return startup, nil
}

// takeKeepalive reads libpq's options for TCP keepalives, and removes them from those given.
func takeKeepalive(given map[string]string) (net.KeepAliveConfig, error) {
	numbers := map[string]int{"keepalives": 1, "keepalives_idle": 0, "keepalives_interval": 0, "keepalives_count": 0}
	for name := range numbers {
		value, ok := given[name]
		if !ok {
			continue
		}
		n, err := strconv.Atoi(value)
		if err != nil {
			return net.KeepAliveConfig{}, fmt.Errorf("the option %s of the database's URL must be a whole number", name)
		}
		numbers[name] = n
		delete(given, name)
	}
	return net.KeepAliveConfig{
		Enable:   numbers["keepalives"] != 0,
		Idle:     time.Duration(numbers["keepalives_idle"]) * time.Second,
		Interval: time.Duration(numbers["keepalives_interval"]) * time.Second,
		Count:    numbers["keepalives_count"],
	}, nil
}

// settingsSQL returns the statement that makes those of a session's settings whose name passes
// a test in SQL. It leaves out a default that the server is too old to have.
func (db *database) settingsSQL(conn *pgconn.PgConn, test string) string {
	var rows []string
	for name, value := range db.settings {
		inURL := slices.Contains(db.settingsInURL, name)
		rows = append(rows, fmt.Sprintf("(%s, %s, %t)", literal(name), literal(value), inURL))
	}
	if conn.ParameterStatus("server_encoding") == "SQL_ASCII" { // its text may be any bytes
		rows = append(rows, "('client_encoding', 'SQL_ASCII', true)")
	}
	return "SELECT set_config(name, value, false) FROM (VALUES " + commas(rows) + ") wanted (name, value, stated) " +
		"WHERE (stated OR current_setting(name, true) IS NOT NULL) AND " + test
}

// restoreSettingsSQL returns the statement that makes the settings again which a script has reset.
func (tx *transaction) restoreSettingsSQL() string {
	const wasReset = "name IN (SELECT lower(name) FROM pg_settings WHERE source <> 'session')"
	return tx.db.settingsSQL(tx.session.conn, wasReset)
}

// ownSearchPathSQL returns the statement that gives the rest of a transaction the search path
// with which the session began.
func (db *database) ownSearchPathSQL() string {
	if path, ok := db.settings["search_path"]; ok {
		return "SELECT set_config('search_path', " + literal(path) + ", true)"
	}
	return "SET LOCAL search_path TO DEFAULT"
}
