package apply

import (
	"reflect"
	"regexp"
	"testing"
)

func TestSpareValuesKeepTheFormOfTheirValue(t *testing.T) {
	const code = "AB-1234/cd é"
	form := regexp.MustCompile(`^[A-F]{2}-\d{4}/[a-f]{2} é$`)
	for _, v := range []any{int64(7), 1.5, code, []byte(code)} {
		spares := sparesLike(v)
		if len(spares) == 0 {
			t.Errorf("%v has no spare values", v)
		}
		for _, spare := range spares {
			fits := reflect.TypeOf(spare) == reflect.TypeOf(v)
			switch spare := spare.(type) {
			case string:
				fits = fits && form.MatchString(spare)
			case []byte:
				fits = fits && form.Match(spare)
			default:
				fits = fits && spare != v
			}
			if !fits {
				t.Errorf("%v is no spare value for %v", spare, v)
			}
		}
	}
}
