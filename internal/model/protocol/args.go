package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/value"
)

// EncodeArgs writes the arguments of a request as a JSON object.
func EncodeArgs(args map[string]any) (string, error) {
	object := make(map[string]any, len(args))
	for name, v := range args {
		v, err := value.Of(v)
		if err != nil {
			return "", fmt.Errorf("argument %s: %w", name, err)
		}
		object[name] = value.JSON(v)
	}
	text, err := json.Marshal(object)
	return string(text), err
}

// DecodeArgs reads the arguments of a request. NULL or empty text has none.
func DecodeArgs(text any) (map[string]any, error) {
	var object map[string]json.RawMessage
	if text != nil && text != "" {
		data := fmt.Appendf(nil, "%s", text)
		if _, count := countValues(data); count > MaxArgs {
			return nil, fmt.Errorf("it has %d arguments, and may have %d", count, MaxArgs)
		}
		if err := json.Unmarshal(data, &object); err != nil {
			return nil, errors.New(`its arguments are not a JSON object; write them as {"NAME": VALUE}`)
		}
	}
	args := make(map[string]any, len(object)+1)
	for name, raw := range object {
		if count, _ := countValues([]byte(raw)); count > 1 {
			args[name] = string(raw) // as FromJSON would have it, without decoding all that is inside
			continue
		}
		v, err := value.FromJSON(raw)
		if err != nil {
			return nil, fmt.Errorf("its argument %s cannot be read: %w", value.Show(name), err)
		}
		args[name] = v
	}
	return args, nil
}

// BindArgs is DecodeArgs for a request that takes exactly the given names. It
// adds the caller's name as "node".
func BindArgs(text any, names []string, node string) (map[string]any, error) {
	args, err := DecodeArgs(text)
	if err != nil {
		return nil, err
	}
	takes := "it takes none"
	if len(names) > 0 {
		takes = "it takes " + strings.Join(names, ", ")
	}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("it has no argument %s; %s", value.Show(name), takes)
		}
	}
	for _, name := range names {
		if _, given := args[name]; !given {
			return nil, fmt.Errorf("its argument %s is missing; %s", name, takes)
		}
	}
	args["node"] = node
	return args, nil
}
