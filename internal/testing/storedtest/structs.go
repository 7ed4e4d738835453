package storedtest

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// structs has the type of each field of each struct, by the name that JSON gives
// the field. A type is spelled as in Go, but without pointers, and by its kind
// unless it is a struct or writes its own JSON.
type structs map[string]map[string]string

// embedded starts the name of a field whose own fields count as its owner's.
const embedded = "+"

// field is a field of the struct called owner. kind is its type.
type field struct{ owner, name, kind string }

func (f field) String() string { return f.owner + "." + f.name }

// parse reads lines of a struct, a field and some text.
func parse(text string) structs {
	s := structs{}
	for line := range strings.Lines(text) {
		words := strings.SplitN(strings.TrimSpace(line), " ", 3)
		if len(words) < 3 || words[0] == "#" {
			continue
		}
		if s[words[0]] == nil {
			s[words[0]] = map[string]string{}
		}
		s[words[0]][words[1]] = words[2]
	}
	return s
}

// fields returns the fields of a struct, and of the structs embedded in it.
func (s structs) fields(owner string) (all []field) {
	for _, name := range slices.Sorted(maps.Keys(s[owner])) {
		if kind := s[owner][name]; strings.HasPrefix(name, embedded) {
			all = append(all, s.fields(kind)...)
		} else {
			all = append(all, field{owner, name, kind})
		}
	}
	return all
}

// split cuts a type into its slices and maps, and what they hold.
func split(kind string) (wrapping, base string) {
	end := strings.LastIndex(kind, "]") + 1
	return kind[:end], kind[end:]
}

// describer collects the structs in a Go type.
type describer struct {
	structs  structs
	untagged []string
	// skip is the key of a tag that leaves a field out, if it is set.
	skip string
}

func (d *describer) describe(t reflect.Type) string {
	switch {
	case t.Kind() == reflect.Pointer:
		return d.describe(t.Elem())
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
		return "custom"
	case t.Kind() == reflect.Slice:
		return "[]" + d.describe(t.Elem())
	case t.Kind() == reflect.Map:
		return "map[" + d.describe(t.Key()) + "]" + d.describe(t.Elem())
	case t.Kind() != reflect.Struct:
		return t.Kind().String()
	}
	name := strings.NewReplacer("[", "(", "]", ")", " ", "").Replace(t.String())
	if d.structs[name] == nil {
		d.structs[name] = map[string]string{}
		for f := range t.Fields() {
			d.addField(name, f)
		}
	}
	return name
}

func (d *describer) addField(owner string, f reflect.StructField) {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	switch {
	case name == "-", !f.IsExported() && !f.Anonymous, d.skip != "" && f.Tag.Get(d.skip) != "":
		return
	case name == "" && f.Anonymous:
		name = embedded + f.Name
	case name == "":
		name = f.Name
		d.untagged = append(d.untagged, owner+"."+name)
	}
	d.structs[owner][name] = d.describe(f.Type)
}
