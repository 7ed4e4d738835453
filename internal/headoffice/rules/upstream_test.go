package rules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/rules"
)

func TestUpstream(t *testing.T) {
	for value, want := range map[string]rules.Upstream{
		"live":                                 {},
		"off":                                  {Off: true},
		"15m":                                  {Interval: 15 * time.Minute},
		`"30 2 * * *"`:                         {Cron: "30 2 * * *"},
		"{when: 1h, via: https://hub.example}": {Interval: time.Hour, Via: "https://hub.example"},
	} {
		same(t, parse(t, "database: a.db\nupstream: "+value).Upstream, want)
	}
	for _, value := range []string{"often", "1ms", "{when: 5}"} {
		_, err := rules.Parse("satchel.yaml", []byte("database: a.db\nupstream: "+value))
		if err == nil || !strings.Contains(err.Error(), "satchel.yaml:2: upstream cannot be") {
			t.Errorf("upstream: %s gives %v", value, err)
		}
	}
}
