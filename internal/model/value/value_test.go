package value_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/value"
)

var samples = []any{
	nil, int64(0), int64(1), int64(-7), int64(1<<53 + 1), int64(math.MaxInt64), int64(math.MinInt64),
	0.0, math.Copysign(0, -1), 1.0, 0.1, -2.5, 0.1 + 1/float64(3), 1e-4, 1e-5, 1.5e-7, 1e14, 1e15, 1e16, 1e17, 1e18,
	1e100, 123456789012345.6,
	float64(1 << 53), float64(math.MinInt64), -float64(math.MinInt64), math.Inf(1), math.Inf(-1),
	"", " ", "1", " 1 ", "\t+1\n", "01", "1.", ".5", ".", "-", "-0", "-0.0", "1.0", "1e3", "1e", "e1", "1e999",
	"-1e999", "1e-999", "0x10", "1_0", "1 1", "1x",
	"Inf", "NaN", "9007199254740993", "9223372036854775807", "9223372036854775808", "-9223372036854775808",
	"bob", "BOB", "bob ", "Éa", "éa", "[", "a\x00b", "A\x00c", "a\x00", "\xff",
	[]byte{}, []byte("1"), []byte("bob"),
}

func memory(t *testing.T) *sqlite.Conn {
	c, err := sqlite.Memory(nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func TestConvertAgreesWithSQLite(t *testing.T) {
	c := memory(t)
	for i, declared := range []string{
		"", "BLOB", "varchar(9)", "DECIMAL(5,2)", "DATE", "BIGINT", "FLOATING POINT", "double",
	} {
		if err := c.Script(fmt.Sprintf("CREATE TABLE t%d (id INTEGER PRIMARY KEY, v %s)", i, declared)); err != nil {
			t.Fatal(err)
		}
		for _, v := range samples {
			if _, err := c.Exec(fmt.Sprintf("REPLACE INTO t%d VALUES (1, ?)", i), v); err != nil {
				t.Fatal(err)
			}
			row, err := c.Row(fmt.Sprintf("SELECT v FROM t%d", i))
			if err != nil {
				t.Fatal(err)
			}
			got, want := value.AffinityOf(declared).Convert(v), row[0]
			if text, ok := want.(string); ok && len(text) > 17 && strings.Contains(text, ".") {
				// Versions of SQLite differ in the last digits of a long float.
				got, want = value.Real.Convert(got), value.Real.Convert(want)
			}
			if !value.Same(got, want) {
				t.Errorf("%s in %q is %s, and in SQLite %s", value.Show(v), declared, value.Show(got), value.Show(want))
			}
		}
	}
}

func TestCompareAndKeyAgreeWithSQLite(t *testing.T) {
	c := memory(t)
	for _, collation := range []string{"", "NOCASE", "RTRIM"} {
		kind := value.Kind{Collation: collation}
		sql := fmt.Sprintf("SELECT CASE WHEN ?1 IS ?2%[1]s THEN 0 WHEN ?1 IS NULL OR ?1 < ?2%[1]s THEN -1 ELSE 1 END",
			sqlite.Collate(collation))
		for _, a := range samples {
			for _, b := range samples {
				want, err := c.Int(sql, a, b)
				order, same := kind.Compare(a, b), kind.Key(a) == kind.Key(b)
				if err != nil || order != int(want) || same != (want == 0) {
					t.Errorf("%s and %s under %q: order %d, same key %t; SQLite says %d, %v", value.Show(a),
						value.Show(b), collation, order, same, want, err)
				}
			}
		}
	}
}

func TestKeysComeBack(t *testing.T) {
	var kind value.Kind
	for _, v := range samples {
		key := kind.Key(v)
		read, rest := value.ReadKey(append(key.Bytes(), 9))
		if read != key || len(rest) != 1 || kind.Key(key.Value()) != key {
			t.Errorf("the key of %s came back as that of %s", value.Show(v), value.Show(read.Value()))
		}
	}
	join := func(a, b any) value.Key { return value.Join([]value.Key{kind.Key(a), kind.Key(b)}) }
	if join("ab", "c") == join("a", "bc") || join(nil, "") == join("", nil) || join(1.0, "a") != join(int64(1), "a") {
		t.Error("joined keys do not follow their parts")
	}
}

func TestJSONIsExact(t *testing.T) {
	for _, v := range samples {
		text, err := json.Marshal(value.JSON(v))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := value.FromJSON(text); err != nil || !value.Same(got, v) {
			t.Errorf("%s came back from %s as %s, %v", value.Show(v), text, value.Show(got), err)
		}
	}
	for text, want := range map[string]any{"true": int64(1), "[1]": "[1]", `{"text":"61"}`: `{"text":"61"}`} {
		if got, err := value.FromJSON(json.RawMessage(text)); err != nil || !value.Same(got, want) {
			t.Errorf("%s is %#v, %v; want %#v", text, got, err, want)
		}
	}
}

func TestShow(t *testing.T) {
	for want, key := range map[string][]any{
		"(NULL, 1, 1.0, x'00ff')":                           {nil, int64(1), 1.0, []byte{0, 255}},
		`'it''s é\n\x1b[2J\xff\u202e'`:                      {"it's é\n\x1b[2J\xff\u202e"},
		"'a" + strings.Repeat("é", 99) + "'… (401 bytes)":   {"a" + strings.Repeat("é", 200)},
		"x'" + strings.Repeat("00", 25) + "'… (1000 bytes)": {make([]byte, 1000)},
	} {
		if got := value.ShowKey(key); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
