package protocol

import (
	"fmt"
	"testing"
)

func TestBindArgs(t *testing.T) {
	for _, c := range []struct {
		text  any
		names []string
		want  string // the arguments, or the error
	}{
		{nil, nil, "map[node:ann]"},
		{"", nil, "map[node:ann]"},
		{`{"a":true,"b":[1, 2]}`, []string{"a", "b"}, "map[a:1 b:[1, 2] node:ann]"},
		{`{"a":1}`, []string{"a", "b"}, "its argument b is missing; it takes a, b"},
		{`{"node":"bob"}`, nil, "it has no argument 'node'; it takes none"},
		{`[1]`, nil, `its arguments are not a JSON object; write them as {"NAME": VALUE}`},
	} {
		args, err := BindArgs(c.text, c.names, "ann")
		got := fmt.Sprint(args)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%v for %v: got %s, want %s", c.text, c.names, got, c.want)
		}
	}
}
