package correct

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

func TestTypedTextGoesByTheColumnsType(t *testing.T) {
	affinities := map[string]value.Affinity{
		"BLOB": value.None, "": value.None, "TEXT": value.Text, "INTEGER": value.Integer, "REAL": value.Real,
		"NUMERIC(8,2)": value.Numeric, "BOOLEAN": value.Numeric, "DATE": value.Numeric,
	}
	for _, c := range []struct {
		declared, typed string
		replaced        any
		want            string
	}{
		{"BLOB", "x'00ff'", nil, "x'00ff'"},
		{"BLOB", "X'00 FF'", "", "x'00ff'"},
		{"BLOB", "00ff", nil, "error: holds bytes"},
		{"BLOB", "words", "", "'words'"},
		{"TEXT", "x'00ff'", nil, "'x''00ff'''"},
		{"TEXT", "007", int64(1), "'007'"},
		{"NUMERIC(8,2)", "2.75", nil, "2.75"},
		{"NUMERIC(8,2)", "2,75", 1.5, "error: holds numbers"},
		{"NUMERIC(8,2)", "", nil, "error: holds numbers"},
		{"REAL", "1e999", nil, "error: holds numbers"},
		{"INTEGER", " 12 ", nil, "12"},
		{"INTEGER", "1.5", nil, "error: whole numbers"},
		{"INTEGER", "99999999999999999999", nil, "error: whole numbers"},
		{"BOOLEAN", "True", nil, "1"},
		{"BOOLEAN", "maybe", nil, "error: true or false"},
		{"DATE", "2027-01-31", nil, "'2027-01-31'"},
		{"DATE", "31/01/2027", nil, "error: holds times"},
		{"DATE", "2028-02-29T23:59:59.5+02:00", nil, "'2028-02-29T23:59:59.5+02:00'"},
		{"DATE", "14:30", nil, "'14:30'"},
		{"DATE", "2027-02-29", nil, "error: holds times"},
		{"DATE", "2027-04-31 10:00", nil, "error: holds times"},
		{"DATE", "2027-01-31 25:00", nil, "error: holds times"},
		{"DATE", "2027-01-31 10:60", nil, "error: holds times"},
		{"DATE", "", nil, "error: holds times"},
		{"", "7", nil, "7"},
		{"", "007", nil, "'007'"},
		{"", "7", "", "'7'"},
	} {
		column := &schema.Column{Type: c.declared, Affinity: affinities[c.declared]}
		v, err := convert(rejects.Edit{Value: rejects.Literal{Value: c.typed}, AsTyped: true}, column, c.replaced)
		want, fails := strings.CutPrefix(c.want, "error: ")
		if fails != (err != nil) || fails && !strings.Contains(err.Error(), want) || !fails && value.Show(v) != want {
			t.Errorf("%q in a column of type %q gives %s, %v; want %s", c.typed, c.declared, value.Show(v), err, c.want)
		}
	}
}
