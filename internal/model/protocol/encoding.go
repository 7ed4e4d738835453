package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/satchel/satchel/txfile"
)

// Encode returns a message as JSON. A message with nothing set takes no bytes.
func Encode(message any) []byte {
	data, err := json.Marshal(message)
	if err != nil {
		panic(err) // these types always marshal
	}
	if string(data) == "{}" {
		return nil
	}
	return data
}

// Decode reverses Encode. It passes over a hint that it does not know, and fails
// with txfile.ErrNewer at any other unknown name, however deep. It fails with
// ErrOverLimit at a node's message that is too large.
func Decode(data []byte, message any) error {
	if len(data) == 0 {
		return nil
	}
	if err := checkLimits(data, message); err != nil {
		return err
	}
	if !json.Valid(data) {
		return fmt.Errorf("a message is not JSON: %w", txfile.ErrDamaged)
	}
	if err := decodeStrictly(data, message); err == nil {
		return nil
	}
	// The message is malformed, or has an unknown name, which may be a mere hint's.
	err := json.Unmarshal(data, message)
	if errors.Is(err, txfile.ErrNewer) {
		return err
	}
	if err != nil {
		return fmt.Errorf("%w: %w", txfile.ErrDamaged, err)
	}
	required, err := withoutHints(data)
	if err != nil {
		return fmt.Errorf("%w: %w", txfile.ErrDamaged, err)
	}
	if err := decodeStrictly(required, message); err != nil {
		return fmt.Errorf("%.200s: %w", err.Error(), txfile.ErrNewer)
	}
	return nil
}

// CheckUnderstood returns txfile.ErrNewer for a report that only a later Satchel understands, and ErrOverLimit
// for one that is too large. It accepts any other change, even a malformed report.
func CheckUnderstood(c *txfile.Change) error {
	if c.Op != txfile.Report {
		return nil
	}
	for _, v := range c.New {
		body, _ := v.(string)
		if err := checkLimits(body, new(Report)); err != nil {
			return err
		}
	}
	if _, err := ReadReport(*c); errors.Is(err, txfile.ErrNewer) {
		return err
	}
	return nil
}

func decodeStrictly(data []byte, message any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(message)
}

func withoutHints(data []byte) ([]byte, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return nil, err
	}
	maps.DeleteFunc(members, func(name string, _ json.RawMessage) bool { return isHint(name) })
	return json.Marshal(members)
}

// isHint reports whether a member of a message is one that a reader may ignore.
func isHint(name string) bool { return name != "" && 'a' <= name[0] && name[0] <= 'z' }
