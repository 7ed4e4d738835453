package protocol

import (
	"errors"
	"testing"

	"github.com/satchel/satchel/txfile"
)

func TestDecodeTellsNewerFromDamaged(t *testing.T) {
	for text, want := range map[string]error{
		`{"Heard":3}`:                      nil,
		`{"Heard":3,"speed":{"Down":[1]}}`: nil,
		`{"Heard":3,"Schema":{"Requests":{"lower":{"SQL":""}}}}`: nil,
		`{"Heard":3,"Season":1}`:                                 txfile.ErrNewer,
		`{"speed":1,"Season":1}`:                                 txfile.ErrNewer,
		`{"Notices":[{"Call":{"hint":1}}]}`:                      txfile.ErrNewer,
		`{"Reloads":[{"Compare":99}]}`:                           txfile.ErrNewer,
		`{"Heard":"three","Season":1}`:                           txfile.ErrDamaged,
		`{"Heard":3} {}`:                                         txfile.ErrDamaged,
		`[`:                                                      txfile.ErrDamaged,
	} {
		var down Down
		if err := Decode([]byte(text), &down); !errors.Is(err, want) || err == nil && down.Acknowledged != 3 {
			t.Errorf("%s gave %+v, %v; want %v", text, down, err, want)
		}
	}
}
