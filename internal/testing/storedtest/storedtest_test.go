package storedtest

import (
	"fmt"
	"strings"
	"testing"
)

// recorder collects a check's faults.
type recorder struct {
	testing.TB
	faults strings.Builder
}

func (r *recorder) Error(args ...any)                 { fmt.Fprintln(&r.faults, args...) }
func (r *recorder) Errorf(format string, args ...any) { r.Error(fmt.Sprintf(format, args...)) }

func TestCheck(t *testing.T) {
	type number struct {
		Renamed uint64 `json:"Number"`
	}
	for want, value := range map[string]any{
		"": struct {
			number
			ID    *uint32 `json:"ID"`
			Added string  `json:"Added"`
		}{},
		"txfile.Position.ID of format 1 is gone": number{},
		"txfile.Position.ID was uint32 in format 1, and is now []uint32": struct {
			number
			ID []uint32 `json:"ID"`
		}{},
		"ID is stored as JSON, so give it a name": struct {
			number
			ID uint32 `json:",omitempty"`
		}{},
	} {
		r := &recorder{TB: t}
		Check(r, "txfile.Position", value)
		if got := r.faults.String(); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCheckAdditions(t *testing.T) {
	r := &recorder{TB: t}
	CheckAdditions(r, "txfile.Position", struct {
		Number   uint64 `json:"Number"`
		Epoch    int    `json:"Epoch"`
		Harmless int    `json:"Harmless" format1:"they can do without it"`
	}{})
	if got := r.faults.String(); !strings.Contains(got, ".Epoch is ignored") || strings.Count(got, "\n") != 1 {
		t.Errorf("got %q", got)
	}
}
