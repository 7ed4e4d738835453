package delta

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

func noise(seed byte, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content) // it never fails
	return content
}

func update(old, updated any) txfile.Change {
	return txfile.Change{
		Op: txfile.Update, Table: 1, Key: []any{int64(1)}, Columns: []txfile.ColumnID{2, 3, 4},
		Old: []any{old, []byte{}, "small"}, New: []any{updated, []byte{kindBlobPatch}, nil},
	}
}

func against(base any) func(txfile.ColumnID) (any, error) {
	return func(txfile.ColumnID) (any, error) { return base, nil }
}

func TestAPatchCarriesOnlyWhatDiffers(t *testing.T) {
	old := noise(1, 200_000)
	const slack = 2*maxChunk + 200
	for name, c := range map[string]struct {
		updated any
		atMost  int
	}{
		"unchanged":      {old, 300},
		"inserted":       {slices.Concat(old[:777], []byte("changed"), old[777:]), slack},
		"cut":            {slices.Concat(old[:5000], old[90_000:]), slack},
		"appended":       {slices.Concat(old, noise(2, 1000)), slack},
		"halves swapped": {slices.Concat(old[100_000:], old[:100_000]), 2 * slack},
		"doubled":        {slices.Concat(old, old), len(old) + slack},
		"now a text":     {string(old), 300},
		"replaced":       {noise(3, 50_000), 50_300},
		"now NULL":       {nil, 200},
	} {
		whole := update(old, c.updated)
		patched := PatchUpload(whole)
		if size := value.Size(patched.Old) + value.Size(patched.New); size > c.atMost {
			t.Errorf("%s: %d bytes, want at most %d", name, size, c.atMost)
		}
		expanded, err := Expand(patched, against(old))
		if err != nil || !reflect.DeepEqual(expanded, whole) {
			t.Errorf("%s: the change comes back otherwise: %v", name, err)
		}
	}
}

func TestRandomEditsComeBackWhole(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	old := slices.Concat(noise(1, 40_000), make([]byte, 40_000))
	for round := range 200 {
		from := dice.IntN(len(old) - MinSize)
		updated := slices.Concat(old[:from], noise(byte(round), dice.IntN(900)), old[from+dice.IntN(900):])
		whole := txfile.Change{Op: txfile.Update, Columns: []txfile.ColumnID{2}, New: []any{string(updated)}}
		patched := PatchDownload(whole, []Signature{Sign(old)})
		expanded, err := Expand(patched, against(string(old)))
		if !patched.Patched || err != nil || !reflect.DeepEqual(expanded, whole) {
			t.Fatalf("round %d: patched is %t, and the change comes back otherwise: %v", round, patched.Patched, err)
		}
		old = updated
	}
}

func TestAnotherBaseGivesNoValue(t *testing.T) {
	old := noise(1, 50_000)
	patched := PatchUpload(update(old, slices.Concat(old, []byte("more"))))
	flipped := bytes.Clone(old)
	flipped[9] ^= 1
	for _, base := range []any{nil, int64(7), old[1:], flipped} {
		expanded, err := Expand(patched, against(base))
		if !errors.Is(err, ErrNoBase) || !reflect.DeepEqual(expanded, update(nil, nil)) {
			t.Errorf("a base of %d bytes: %v", len(bytesOf(base)), err)
		}
	}
}

func TestAPatchCannotMultiplyItsBase(t *testing.T) {
	base := noise(1, MinSize)
	all := step{length: len(base)}
	patch := all.appendTo(all.appendTo(newPatch(slices.Concat(base, base))))
	if _, err := applyPatch(patch, base); !errors.Is(err, ErrNoBase) {
		t.Errorf("got %v", err)
	}
}

func FuzzPatch(f *testing.F) {
	base := noise(1, MinSize)
	edited := slices.Concat(base, []byte("more"))
	patch := makePatch(Sign(base), edited)
	for _, seed := range [][]byte{patch, patch[:len(patch)-1], patch[:headerSize+1], patch[:headerSize], {}} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, patch []byte) {
		result, err := applyPatch(patch, base)
		if err == nil && len(bytesOf(result)) > len(base)+len(patch) {
			t.Errorf("%d bytes gave %d", len(patch), len(bytesOf(result)))
		}
	})
}
