package protocol

import (
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/satchel/satchel/txfile"
)

// allocated returns the bytes that work allocates, whether or not it keeps them.
func allocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestAReportPastTheLimitsIsRefusedUndecoded(t *testing.T) {
	for _, body := range []string{
		`{"Differs":[` + strings.Repeat("{},", MaxReportValues) + `{}]}`,
		`{"Differs":[` + strings.Repeat("0,", MaxReportValues) + `0]}`,
		`{"Compared":{"Sample":["\\",` + strings.Repeat(`"",`, MaxReportValues) + `""]}}`,
		`{"hint":"` + strings.Repeat("x", MaxReportBytes) + `"}`,
	} {
		c := txfile.Change{Op: txfile.Report, New: []any{body}}
		var err error
		if used := allocated(func() { err = CheckUnderstood(&c) }); !errors.Is(err, ErrOverLimit) || used > 1<<20 {
			t.Errorf("%.30s took %d bytes, and gave %v", body, used, err)
		}
	}
}

func TestAResultMayHoldAnyNumberOfValues(t *testing.T) {
	c := Report{Result: &Result{Result: strings.Repeat(`{"a":[1]},`, MaxReportValues)}}.Change()
	if err := CheckUnderstood(&c); err != nil {
		t.Error(err)
	}
}

func TestWhatIsInsideAnArgumentIsNotDecoded(t *testing.T) {
	list := "[" + strings.Repeat("{},", 1<<20) + "{}]"
	var args map[string]any
	var err error
	used := allocated(func() { args, err = DecodeArgs(`{"list":` + list + "}") })
	if err != nil || args["list"] != list || used > 16*len(list) {
		t.Errorf("%d bytes took %d, and gave %v", len(list), used, err)
	}
	if _, err := DecodeArgs("{" + strings.Repeat(`"a":1,`, MaxArgs) + `"b":1}`); err == nil {
		t.Error("too many arguments were taken")
	}
}

// FuzzMessages repeats the middle of a text, as compression lets a node do for nothing.
// Each decoder must keep to a cap on memory.
func FuzzMessages(f *testing.F) {
	f.Add(`{"Differs":[`, `{},`, `{}]}`, uint8(20))
	f.Add(`{"Differs":[`, `{"Table":1,"Buckets":[1,2]},`, `null]}`, uint8(3))
	f.Add(`{"Wants":[`, `null,`, `{"Table":1}]}`, uint8(12))
	f.Add(`{"Out":[`, `1,`, `2],"hint":{}}`, uint8(8))
	f.Add(`{"Compared":{"Sample":[`, `"\"",`, `""]}}`, uint8(4))
	f.Add(`{"a":{"blob":"00"},"b":`, `[`, `]}`, uint8(0))
	f.Fuzz(func(t *testing.T, head, middle, tail string, doublings uint8) {
		text := head + strings.Repeat(middle, min(1<<(doublings%22), (4<<20)/(len(middle)+1))) + tail
		report := txfile.Change{Op: txfile.Report, New: []any{text}}
		values, _ := countValues(text)
		for name, d := range map[string]struct {
			values int
			decode func()
		}{
			"report":    {MaxReportValues, func() { _ = CheckUnderstood(&report) }},
			"control":   {MaxUpValues, func() { _ = Decode([]byte(text), new(Up)) }},
			"arguments": {MaxArgs, func() { _, _ = DecodeArgs(text) }},
		} {
			limit := 4<<20 + 64*len(text) + 1024*min(values, d.values)
			if values > d.values {
				limit = 4<<20 + 16*len(text)
			}
			if used := allocated(d.decode); used > limit {
				t.Errorf("%s: %d bytes with %d values took %d bytes", name, len(text), values, used)
			}
		}
	})
}
