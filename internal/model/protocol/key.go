package protocol

import (
	"encoding/json"

	"github.com/satchel/satchel/internal/model/value"
)

// EncodeKey writes a key of several columns for a Renumbered, as an array. A node of format 1
// passes over a Renumbered of such a table.
func EncodeKey(key []any) json.RawMessage {
	parts := make([]any, len(key))
	for i, v := range key {
		parts[i] = value.JSON(v)
	}
	return Encode(parts)
}

// DecodeKey reverses EncodeKey.
func DecodeKey(data json.RawMessage) ([]any, error) {
	var parts []json.RawMessage
	if err := json.Unmarshal(data, &parts); err != nil {
		return nil, err
	}
	key := make([]any, len(parts))
	for i, part := range parts {
		v, err := value.FromJSON(part)
		if err != nil {
			return nil, err
		}
		key[i] = v
	}
	return key, nil
}
