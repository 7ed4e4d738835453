package protocol

// Bitmap has a bit for each of a file's changes, from the low end of its first byte on. Missing bits are 0.
type Bitmap []byte

// Has reports whether the change at a place is marked.
func (b Bitmap) Has(place int) bool { return place/8 < len(b) && b[place/8]>>(place%8)&1 != 0 }

// With marks the change at a place, and returns the result, as append does.
func (b Bitmap) With(place int) Bitmap {
	for len(b) <= place/8 {
		b = append(b, 0)
	}
	b[place/8] |= 1 << (place % 8)
	return b
}
