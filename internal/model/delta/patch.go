package delta

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"unsafe"

	"github.com/satchel/satchel/txfile"
)

// ErrNoBase says that a patch does not give its value, because the receiver lacks the base that the patch was made
// against, or because the patch is malformed. The sender must then send the value whole.
var ErrNoBase = errors.New("a large value came as a patch against a value that is not here")

// The first byte of each blob in a patched change says what the rest is.
const (
	kindPlain     = iota // the blob itself
	kindBlobPatch        // the SHA-256 of a blob, and then steps
	kindTextPatch        // the same for a text
)

// headerSize is the size of a patch without its steps.
const headerSize = 1 + sha256.Size

// step adds some new bytes to a patch's result, and then a range of the base.
type step struct {
	literal        []byte
	offset, length int
}

func (s step) appendTo(patch []byte) []byte {
	patch = binary.AppendUvarint(patch, uint64(len(s.literal)))
	patch = append(patch, s.literal...)
	patch = binary.AppendUvarint(patch, uint64(s.offset))
	return binary.AppendUvarint(patch, uint64(s.length))
}

// newPatch returns the header of a patch that gives v.
func newPatch(v any) []byte {
	kind := byte(kindBlobPatch)
	if _, isText := v.(string); isText {
		kind = kindTextPatch
	}
	digest := sha256.Sum256(bytesOf(v))
	return append([]byte{kind}, digest[:]...)
}

// identityPatch returns the patch that gives v from v itself.
func identityPatch(v any) []byte { return step{length: len(bytesOf(v))}.appendTo(newPatch(v)) }

// makePatch returns a patch that gives v from the value with the signature base, or nil if they share no chunk.
func makePatch(base Signature, v any) []byte {
	content := bytesOf(v)
	offsets, room := base.offsets()
	var steps []step
	// The steps cover content up to covered, and the chunk in hand starts at position.
	var covered, position int
	for chunk := range chunks(content) {
		offset, found := offsets[idOf(chunk)]
		if found && len(chunk) <= room {
			steps = appendStep(steps, step{content[covered:position], offset, len(chunk)})
			room -= len(chunk)
			covered = position + len(chunk)
		}
		position += len(chunk)
	}
	if len(steps) == 0 {
		return nil
	}
	patch := newPatch(v)
	for _, s := range steps {
		patch = s.appendTo(patch)
	}
	return step{literal: content[covered:]}.appendTo(patch)
}

// appendStep adds a step, or lengthens the last one if the new step only continues its range.
func appendStep(steps []step, next step) []step {
	if len(steps) > 0 && len(next.literal) == 0 {
		if last := &steps[len(steps)-1]; last.offset+last.length == next.offset {
			last.length += next.length
			return steps
		}
	}
	return append(steps, next)
}

// isPatch reports whether a value of a patched change needs a base.
func isPatch(v any) bool {
	blob, isBlob := v.([]byte)
	return isBlob && (len(blob) == 0 || blob[0] != kindPlain)
}

// applyPatch returns the value that a patch gives from a base. A patch may take no more bytes from its base than
// the base has, so a value grows only by bytes that were sent.
func applyPatch(patch []byte, base any) (any, error) {
	if len(patch) < headerSize || patch[0] > kindTextPatch {
		return nil, ErrNoBase
	}
	from := bytesOf(base)
	var size, copied int
	wellFormed := eachStep(patch, len(from), func(s step) {
		size += len(s.literal) + s.length
		copied += s.length
	})
	if !wellFormed || copied > len(from) || size > txfile.MaxValueSize {
		return nil, ErrNoBase
	}
	result := from
	if !isIdentity(patch, len(from)) {
		result = make([]byte, 0, size)
		eachStep(patch, len(from), func(s step) {
			result = append(result, s.literal...)
			result = append(result, from[s.offset:][:s.length]...)
		})
	}
	if sha256.Sum256(result) != [sha256.Size]byte(patch[1:]) {
		return nil, ErrNoBase
	}
	if patch[0] == kindTextPatch {
		return unsafe.String(unsafe.SliceData(result), len(result)), nil
	}
	return result, nil
}

// isIdentity reports whether a patch gives all of a base of that size, and nothing else.
func isIdentity(patch []byte, baseSize int) bool {
	return baseSize > 0 && string(patch[headerSize:]) == string(step{length: baseSize}.appendTo(nil))
}

// eachStep visits the steps of a patch. It reports false if one is malformed, or lies outside a base of that size.
func eachStep(patch []byte, baseSize int, visit func(step)) bool {
	rest := patch[headerSize:]
	wellFormed := true
	number := func(limit int) int {
		n, width := binary.Uvarint(rest)
		if width <= 0 || n > uint64(limit) {
			wellFormed = false
			return 0
		}
		rest = rest[width:]
		return int(n)
	}
	for len(rest) > 0 {
		count := number(len(rest))
		if count > len(rest) {
			return false
		}
		s := step{literal: rest[:count]}
		rest = rest[count:]
		s.offset = number(baseSize)
		s.length = number(baseSize - s.offset)
		if !wellFormed {
			return false
		}
		visit(s)
	}
	return true
}
