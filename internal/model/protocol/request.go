package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
)

// MaxResult is the most bytes of values that a request may return.
const MaxResult = 8 << 20

// maxResultText bounds a result as a message spells it, so that it fits in a file.
const maxResultText = 32 << 20

// errResultTooLarge is the refusal of a request whose result is past MaxResult.
var errResultTooLarge = &engine.Refusal{Detail: "its result is over 8 MiB; have it return fewer rows"}

var errResultTextTooLarge = &engine.Refusal{Detail: "its result is over 32 MiB as JSON; have it return fewer rows"}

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

// Runner runs the user's SQL, as engine.Tx does.
type Runner interface {
	Run(sql string, args map[string]any, each engine.Each) ([]string, error)
}

// Allowed reports whether a request's `allow` query, if it has one, gives a row.
func Allowed(db Runner, query string, args map[string]any) (allowed bool, err error) {
	if query == "" {
		return true, nil
	}
	_, err = db.Run(query, args, func([]any) error {
		allowed = true
		return nil
	})
	return allowed, err
}

// Perform runs a request, and returns the rows of its last statement as a JSON
// array of objects.
func Perform(db Runner, sql string, args map[string]any) (string, error) {
	var rows [][]any
	size := 0
	names, err := db.Run(sql, args, func(row []any) error {
		size += value.Size(row)
		if size > MaxResult {
			return errResultTooLarge
		}
		rows = append(rows, row)
		return nil
	})
	if err != nil {
		return "", err
	}
	objects := make([]map[string]any, len(rows))
	for i, row := range rows {
		objects[i] = make(map[string]any, len(row))
		for j, v := range row {
			objects[i][names[j]] = value.JSON(v)
		}
	}
	result, err := json.Marshal(objects)
	if err != nil {
		return "", err
	}
	text := string(result)
	if len(text)+strings.Count(text, `"`)+strings.Count(text, `\`) > maxResultText {
		return "", errResultTextTooLarge
	}
	return text, nil
}
