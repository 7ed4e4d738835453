package extension

import (
	"cmp"
	"encoding/json"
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
	Adopt      bool         `json:"adopt"`
	Only       client.Phase `json:"only"`
	Wait       bool         `json:"wait"`
	Schedule   string       `json:"schedule"`
	Live       bool         `json:"live"`
	OnCommit   bool         `json:"on_commit"`
	CommitFlag bool         `json:"on-commit"`
	Background bool         `json:"background"`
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
	if err := json.Unmarshal(content, &o); err != nil {
		return o, misusef("%v", err)
	}
	return o, o.check()
}

func (o options) check() error {
	if err := (client.SyncOptions{Only: o.Only, Wait: o.Wait}).Check(); err != nil {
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
		Wait:     o.Wait,
		Timeout:  time.Duration(o.Timeout),
		Progress: func(done, total int64) { j.emit(event{Kind: progressEvent, Done: &done, Total: &total}) },
		Changed:  func(tables []string) { j.emit(event{Kind: changedEvent, Tables: tables}) },
	}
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
