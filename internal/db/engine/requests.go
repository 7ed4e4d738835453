package engine

import (
	"encoding/json"
	"strings"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
)

// MaxRequestBytes is the most bytes of values that a request may take or return.
const MaxRequestBytes = 8 << 20

// errResultTooLarge is the refusal of a request whose result is past MaxRequestBytes.
var errResultTooLarge = &Refusal{Detail: "its result is over 8 MiB; have it return fewer rows"}

var errResultTextTooLarge = &Refusal{Detail: "its result is over 32 MiB as JSON; have it return fewer rows"}

// Runner runs the user's SQL, as Tx does.
type Runner interface {
	Run(sql string, args map[string]any, each Each) ([]string, error)
}

// RequestAllowed reports whether a request's `allow` query, if it has one, gives a row.
func RequestAllowed(db Runner, query string, args map[string]any) (allowed bool, err error) {
	if query == "" {
		return true, nil
	}
	_, err = db.Run(query, args, func([]any) error {
		allowed = true
		return nil
	})
	return allowed, err
}

// RunRequest runs a request, and returns the rows of its last statement as a JSON
// array of objects.
func RunRequest(db Runner, sql string, args map[string]any) (string, error) {
	var rows [][]any
	size := 0
	names, err := db.Run(sql, args, func(row []any) error {
		size += value.Size(row)
		if size > MaxRequestBytes {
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
	escapes := strings.Count(text, `"`) + strings.Count(text, `\`) // a message holds the text as a JSON string
	if len(text)+escapes > protocol.MaxResultText {
		return "", errResultTextTooLarge
	}
	return text, nil
}
