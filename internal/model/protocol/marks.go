package protocol

// Marks has a bit for each of a file's changes, from the low end of its first byte on. Missing bits are 0.
type Marks []byte

// Has reports whether the change at a place is marked.
func (m Marks) Has(place int) bool { return place/8 < len(m) && m[place/8]>>(place%8)&1 != 0 }

// With marks the change at a place.
func (m Marks) With(place int) Marks {
	for len(m) <= place/8 {
		m = append(m, 0)
	}
	m[place/8] |= 1 << (place % 8)
	return m
}
