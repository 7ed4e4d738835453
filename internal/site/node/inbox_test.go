package node

import (
	"slices"
	"testing"

	"github.com/satchel/satchel/txfile"
)

// position returns a cycle's position. The tens of id are the cycle's number, and the ones tell branches apart.
func position(id uint32) txfile.Position { return txfile.Position{Number: uint64(id / 10), ID: id} }

func TestChain(t *testing.T) {
	link := func(previous, id uint32, skips ...uint32) *download {
		d := &download{header: txfile.Header{Previous: position(previous), Position: position(id)}}
		for _, skip := range skips {
			d.control.Skips = append(d.control.Skips, position(skip))
		}
		return d
	}
	tests := []struct {
		name       string
		downloads  []*download
		incomplete []uint32
		want       []uint32
	}{
		{"nothing", nil, nil, nil},
		{"in order", []*download{link(10, 20), link(20, 30)}, nil, []uint32{20, 30}},
		{"a gap", []*download{link(10, 20), link(30, 40)}, nil, []uint32{20}},
		{"from another past", []*download{link(11, 20)}, nil, nil},
		{"the later branch", []*download{link(10, 20), link(10, 31)}, nil, []uint32{31}},
		{"a later branch without its segments", []*download{link(10, 20), link(10, 31)}, []uint32{31}, []uint32{20}},
		{"two incomplete branches", []*download{link(10, 20), link(10, 31)}, []uint32{20, 31}, []uint32{31}},
		{"a file that skips cycles", []*download{link(30, 40, 10)}, nil, []uint32{40}},
		{"a file that leads back", []*download{link(10, 20), link(20, 10)}, nil, []uint32{20}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			in := inbox{&Node{state: &state{Cycle: position(10)}}}
			isComplete := func(d *download) bool { return !slices.Contains(test.incomplete, d.header.Position.ID) }
			var got []uint32
			for _, d := range in.chain(test.downloads, isComplete) {
				got = append(got, d.header.Position.ID)
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}
