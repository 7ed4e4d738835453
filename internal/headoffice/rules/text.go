package rules

import (
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/system/lazyregexp"
)

var (
	plainScalar = lazyregexp.New(`^[\pL_][\pL\pN_.-]*( [\pL\pN_.-]+)*$`)
	yamlKeyword = lazyregexp.New(`^(?i:null|true|false|yes|no|on|off|y|n)$`)
)

// Quote returns text as YAML must have it in order to read it back, as a key or a value, in brackets or not.
func Quote(text string) string {
	if plainScalar().MatchString(text) && !yamlKeyword().MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// String returns the rule as it would stand in the file.
func (r Rule) String() string {
	var parts []string
	add := func(key string, values ...string) {
		quoted := make([]string, len(values))
		for i, value := range values {
			quoted[i] = Quote(value)
		}
		if len(values) > 1 {
			parts = append(parts, key+": ["+strings.Join(quoted, ", ")+"]")
		} else if len(values) == 1 && values[0] != "" {
			parts = append(parts, key+": "+quoted[0])
		}
	}
	add("list", r.List)
	add("param", r.Param)
	add("follow", r.Follow)
	add("referenced_by", r.ReferencedBy)
	add("by", r.By...)
	add("where", r.Where)
	if r.Accept != All {
		parts = append(parts, "accept: "+r.Accept.String())
	}
	if parts == nil {
		return "all"
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// String returns the set as the value of `accept`.
func (a Accept) String() string {
	switch a {
	case 0:
		return "none"
	case All:
		return "all"
	}
	var words []string
	for i, word := range []string{"insert", "update", "delete"} {
		if a&(1<<i) != 0 {
			words = append(words, word)
		}
	}
	return "[" + strings.Join(words, ", ") + "]"
}
