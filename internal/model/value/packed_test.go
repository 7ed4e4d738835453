package value_test

import (
	"bytes"
	"math"
	"reflect"
	"testing"

	"github.com/satchel/satchel/internal/model/value"
)

var ascending = []any{
	nil, int64(math.MinInt64), int64(-257), int64(-256), int64(-129), int64(-128), int64(-1), int64(0), int64(1),
	int64(255), int64(256), int64(math.MaxInt64), "", "\x00", "\x00\x00", "\x01", "a", "a\x00", "ab",
	[]byte{}, []byte{0}, []byte("a"),
}

func TestSortableKeysSortAsTheirValues(t *testing.T) {
	kind := value.Kind{Affinity: value.None}
	var last []byte
	for _, a := range ascending {
		for _, b := range ascending {
			form := value.Join([]value.Key{kind.Key(a), kind.Key(b)}).AppendSortable(nil)
			if bytes.Compare(last, form) >= 0 {
				t.Fatalf("(%#v, %#v) is %x, which is not after %x", a, b, form, last)
			}
			last = form
		}
	}
}

func TestPackedRowsComeBack(t *testing.T) {
	row := append([]any{1.0, -0.1, math.Inf(1)}, ascending...)
	packed := value.AppendRow(nil, row)
	got := value.ReadRow(packed)
	clear(packed)
	if !reflect.DeepEqual(got, row) {
		t.Errorf("got %#v, want %#v", got, row)
	}
}
