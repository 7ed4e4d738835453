package delta

import (
	"slices"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// The base of a patch is the value that its row and column had before the change.

// MaxExpanded bounds the bytes of values that the patches of one upload may stand for.
const MaxExpanded = 1 << 30

// ExpandedSize returns what a node's change counts for against MaxExpanded: twice its large old values.
// It is 0 if PatchUpload cannot shorten the change.
func ExpandedSize(c txfile.Change) (size int64) {
	for _, old := range c.Old {
		if IsLarge(old) {
			size += 2 * int64(Size(old))
		}
	}
	return size
}

// OldDigest returns the digest of a column's old value in a change from PatchUpload, or zeros if that is no patch.
func OldDigest(c txfile.Change, id txfile.ColumnID) Digest {
	i := slices.Index(c.Columns, id)
	if i < 0 || i >= len(c.Old) || !isPatch(c.Old[i]) || Size(c.Old[i]) < headerSize {
		return Digest{}
	}
	return Digest(bytesOf(c.Old[i])[1:])
}

// PatchUpload returns a node's change for a hub that still has the old values. A large old value becomes little
// more than its digest, and its new value a patch against it.
func PatchUpload(c txfile.Change) txfile.Change {
	if ExpandedSize(c) == 0 {
		return c
	}
	ofOld := make([][]byte, len(c.Old))
	ofNew := make([][]byte, len(c.New))
	for i, old := range c.Old {
		if !IsLarge(old) {
			continue
		}
		ofOld[i] = identityPatch(old)
		if c.New != nil && IsLarge(c.New[i]) {
			ofNew[i] = makePatch(Sign(old), c.New[i])
		}
	}
	return withPatches(c, ofOld, ofNew)
}

// PatchDownload returns the hub's update for nodes that have the values with the given signatures. bases has an
// element for each of the update's columns, which is nil if that value must go whole.
func PatchDownload(c txfile.Change, bases []Signature) txfile.Change {
	patches := make([][]byte, len(c.New))
	for i, base := range bases {
		if base != nil {
			patches[i] = makePatch(base, c.New[i])
		}
	}
	if !slices.ContainsFunc(patches, func(patch []byte) bool { return patch != nil }) {
		return c
	}
	return withPatches(c, nil, patches)
}

// withPatches returns a change with patches in place of some values. It returns the change as it is if a value is
// so close to the limit that it might not fit with a header.
func withPatches(c txfile.Change, ofOld, ofNew [][]byte) txfile.Change {
	patched := c
	patched.Patched = true
	patched.Old = replaceValues(c.Old, ofOld)
	patched.New = replaceValues(c.New, ofNew)
	isTooLarge := func(v any) bool { return len(bytesOf(v)) > txfile.MaxValueSize }
	if slices.ContainsFunc(slices.Concat(c.Old, c.New, patched.Old, patched.New), isTooLarge) {
		return c
	}
	return patched
}

func replaceValues(values []any, patches [][]byte) []any {
	replaced := slices.Clone(values)
	for i, v := range values {
		blob, isBlob := v.([]byte)
		switch {
		case patches[i] != nil:
			replaced[i] = patches[i]
		case isBlob:
			replaced[i] = append([]byte{kindPlain}, blob...)
		}
	}
	return replaced
}

// Expand returns a patched change with its values whole. baseOf gives the receiver's value of a column, and is
// asked only where there is a patch. After ErrNoBase, the change that it returns has NULL for each lacking value.
func Expand(c txfile.Change, baseOf func(txfile.ColumnID) (any, error)) (txfile.Change, error) {
	c.Patched = false
	c.Old = slices.Clone(c.Old)
	c.New = slices.Clone(c.New)
	room := txfile.MaxChangeSize - value.Size(c.Key) - value.Size(c.Old) - value.Size(c.New)
	var lacking error
	for i, id := range c.Columns {
		var places []*any
		for _, values := range [][]any{c.Old, c.New} {
			if values != nil {
				places = append(places, &values[i])
			}
		}
		var base any
		if slices.ContainsFunc(places, func(place *any) bool { return isPatch(*place) }) {
			var err error
			base, err = baseOf(id)
			if err != nil {
				return txfile.Change{}, err
			}
		}
		for _, place := range places {
			whole, err := expandValue(*place, base)
			growth := len(bytesOf(whole)) - len(bytesOf(*place))
			if err != nil || growth > max(room, 0) {
				whole, lacking = nil, ErrNoBase
			} else {
				room -= growth
			}
			*place = whole
		}
	}
	return c, lacking
}

func expandValue(v, base any) (any, error) {
	blob, isBlob := v.([]byte)
	switch {
	case !isBlob:
		return v, nil
	case isPatch(blob):
		return applyPatch(blob, base)
	}
	return blob[1:], nil
}
