package protocol

import (
	"errors"
	"slices"
	"testing"

	"github.com/satchel/satchel/txfile"
)

func TestPositionsTravelPacked(t *testing.T) {
	sent := Positions{{Number: 7, ID: 1}, {Number: 8, ID: 1 << 31}, {Number: 1 << 40, ID: 0}}
	var got Down
	if err := Decode(Encode(Down{Merged: &Merged{Replaces: sent}}), &got); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(got.Replaced(), sent) {
		t.Errorf("got %v, want %v", got.Replaced(), sent)
	}
	for _, packed := range []string{"", "CQ==", "AQAAAAA=", "AYAAAAAA"} {
		err := Decode([]byte(`{"Merged":{"Replaces":"`+packed+`"}}`), new(Down))
		if !errors.Is(err, txfile.ErrDamaged) {
			t.Errorf("%q gives %v", packed, err)
		}
	}
}
