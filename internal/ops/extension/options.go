package extension

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/ops/schedule"
)

// options has the options of all functions, under the names of the commands' flags.
type options struct {
	Via        string       `json:"via"`
	Timeout    duration     `json:"timeout"`
	CA         string       `json:"ca"`
	Cert       string       `json:"cert"`
	Key        string       `json:"key"`
	Adopt      boolean      `json:"adopt"`
	Only       client.Phase `json:"only"`
	Wait       boolean      `json:"wait"`
	Schedule   string       `json:"schedule"`
	Live       boolean      `json:"live"`
	OnCommit   boolean      `json:"on_commit"`
	CommitFlag boolean      `json:"on-commit"`
	Background boolean      `json:"background"`
}

// lineOptions names the options that every function takes if it syncs.
var lineOptions = []string{"via", "timeout", "ca", "cert", "key"}

// parseOptions reads a JSON object, or no text, that has only lineOptions and those named.
func parseOptions(text string, own ...string) (o options, err error) {
	content := []byte(cmp.Or(text, "{}"))
	var given map[string]json.RawMessage
	if err := json.Unmarshal(content, &given); err != nil {
		return o, misusef(`the options must be a JSON object, such as {"timeout": "90s"}`)
	}
	known := slices.Concat(lineOptions, own)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(known, name) {
			return o, misusef("there is no option %q; there are %s", name, strings.Join(known, ", "))
		}
	}
	err = json.Unmarshal(content, &o)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return o, misusef("the option %q takes text, and not %s", wrong.Field, given[wrong.Field])
	}
	if err != nil {
		return o, misusef("%v", err)
	}
	return o, o.check()
}

func (o options) check() error {
	if err := (client.SyncOptions{Only: o.Only, Wait: bool(o.Wait)}).Check(); err != nil {
		return misusef("%v", err)
	}
	if o.Schedule == "" {
		return nil
	}
	if _, err := schedule.Parse(o.Schedule); err != nil {
		return misusef("%v", err)
	}
	return nil
}

// forSync returns the options of a job's syncs.
func (o options) forSync(j *job) client.SyncOptions {
	return client.SyncOptions{
		Via:      o.Via,
		HTTP:     client.HTTPOptions{CAFile: o.CA, CertFile: o.Cert, KeyFile: o.Key},
		Only:     o.Only,
		Wait:     bool(o.Wait),
		Timeout:  time.Duration(o.Timeout),
		Progress: func(done, total int64) { j.emit(event{Kind: progressEvent, Done: &done, Total: &total}) },
		Changed:  func(tables []string) { j.emit(event{Kind: changedEvent, Tables: tables}) },
	}
}

// boolean also takes 1 and 0, which SQLite's json_object makes of TRUE and FALSE.
type boolean bool

func (b *boolean) UnmarshalJSON(text []byte) error {
	switch string(text) {
	case "true", "1":
		*b = true
	case "false", "0", "null":
		*b = false
	default:
		return fmt.Errorf("%s is neither true nor false", text)
	}
	return nil
}

// duration is a length of time above zero, spelled as in "90s".
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	length, err := time.ParseDuration(string(text))
	if err != nil || length <= 0 {
		return fmt.Errorf("%q is not a duration such as 90s or 10m", text)
	}
	*d = duration(length)
	return nil
}
