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

// settings make the server write values as pgvalue reads them. The time zone is
// left alone, since the user's triggers and defaults go by it.
var settings = map[string]string{
	"datestyle":                   "ISO",
	"intervalstyle":               "postgres",
	"extra_float_digits":          "3",
	"bytea_output":                "hex",
	"standard_conforming_strings": "on",
	"jit":                         "off",
}

// defaults give way to the URL, but not to the role or the database, whose time
// limits are meant for applications. With these keepalives, the server ends the
// sessions of a host that has died within 40 seconds.
var defaults = map[string]string{
	"lock_timeout":                        "10s",
	"statement_timeout":                   "0",
	"transaction_timeout":                 "0",
	"idle_in_transaction_session_timeout": "0",
	"tcp_keepalives_idle":                 "20",
	"tcp_keepalives_interval":             "5",
	"tcp_keepalives_count":                "4",
}

// atStart are the parameters that go with the start of a connection.
var atStart = []string{"application_name", "options", "timezone"}

// idleOptions are libpq's options that make no difference here, and missingOptions
// those that the driver lacks.
var (
	idleOptions = []string{
		"client_encoding", "fallback_application_name", "sslcompression", "gsslib", "gssdelegation", "load_balance_hosts",
	}
	missingOptions = []string{
		"hostaddr", "gssencmode", "requirepeer", "requiressl", "require_auth", "sslcrl", "sslcrldir", "replication",
		"ssl_min_protocol_version", "ssl_max_protocol_version",
	}
)

// cutPassword finds a password with bare punctuation, parts of which would be
// taken for a host or a database, and shown.
var cutPassword = regexp.MustCompile(`^\w+://[^/?#:]*:([^@=]*[/?#][^@=]*@|[^@/?]*@[^=]*@)`)

// configure reads the URL, and notes the settings of each session.
func (db *database) configure() (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(db.url)
	if err != nil || cutPassword.MatchString(db.url) { // the driver's text may quote the URL
		return nil, errors.New("cannot use the database's URL: write postgres://USER:PASSWORD@HOST:PORT/DATABASE, " +
			"with %-escapes for punctuation in the password, and check its options and the files that they name")
	}
	conn := config.ConnConfig
	given := conn.RuntimeParams
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectPatience
	}
	keepalive, err := takeKeepalive(given)
	if err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: conn.ConnectTimeout, KeepAlive: -1, KeepAliveConfig: keepalive}
	conn.DialFunc, conn.OnNotice = dialer.DialContext, noteTree

	conn.RuntimeParams = map[string]string{"application_name": "satchel", "client_encoding": "UTF8"}
	db.settings, db.stated = maps.Clone(defaults), nil
	for name, value := range given {
		name = strings.ToLower(name)
		switch {
		case slices.Contains(atStart, name):
			conn.RuntimeParams[name] = value
		case slices.Contains(idleOptions, name), name == "gssencmode" && value != "require":
		case slices.Contains(missingOptions, name):
			return nil, fmt.Errorf("the database's URL has the option %s, which Satchel does not support: leave it out", name)
		default:
			db.settings[name], db.stated = value, append(db.stated, name)
		}
	}
	maps.Copy(db.settings, settings)
	db.patientSetting = "SET LOCAL lock_timeout = " + literal(db.settings["lock_timeout"])
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		return conn.PgConn().Exec(ctx, db.settingsSQL(conn.PgConn(), "true")).Close()
	}
	if !strings.Contains(db.url, "pool_max_conns") {
		config.MaxConns = poolSize
	}
	return config, nil
}

// takeKeepalive removes libpq's options for it from those given.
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

// settingsSQL makes those of a session's settings whose name passes a test in SQL. It
// leaves out a default that the server is too old to have.
func (db *database) settingsSQL(conn *pgconn.PgConn, test string) string {
	var rows []string
	for name, value := range db.settings {
		rows = append(rows, fmt.Sprintf("(%s, %s, %t)", literal(name), literal(value), slices.Contains(db.stated, name)))
	}
	if conn.ParameterStatus("server_encoding") == "SQL_ASCII" { // its text may be any bytes
		rows = append(rows, "('client_encoding', 'SQL_ASCII', true)")
	}
	return "SELECT set_config(name, value, false) FROM (VALUES " + commas(rows) + ") wanted (name, value, stated) " +
		"WHERE (stated OR current_setting(name, true) IS NOT NULL) AND " + test
}

// restoreSettings makes the settings again that a script has reset.
func (tx *transaction) restoreSettings() string {
	return tx.db.settingsSQL(tx.conn, "name IN (SELECT lower(name) FROM pg_settings WHERE source <> 'session')")
}

// ownSearchPath gives the rest of a transaction the search path that the session began with.
func (db *database) ownSearchPath() string {
	if path, ok := db.settings["search_path"]; ok {
		return "SELECT set_config('search_path', " + literal(path) + ", true)"
	}
	return "SET LOCAL search_path TO DEFAULT"
}
