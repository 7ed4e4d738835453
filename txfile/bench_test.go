package txfile

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"testing"
)

func perChange(b *testing.B, changes int) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*changes), "ns/change")
}

func write(b *testing.B, e *Encoder, changes []Change) {
	for _, c := range changes {
		if err := e.Write(c); err != nil {
			b.Fatal(err)
		}
	}
	if err := e.Flush(); err != nil {
		b.Fatal(err)
	}
}

func drain(b *testing.B, r io.Reader) {
	for _, err := range Read(r) {
		if err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkChanges(b *testing.B) {
	for _, stops := range []int{1, 40, 10_000} {
		changes := deliveries(stops)
		for _, name := range []string{"fast", "tight"} {
			b.Run(fmt.Sprintf("%s/%d", name, len(changes)), func(b *testing.B) {
				for b.Loop() {
					write(b, encoders[name](io.Discard), changes)
				}
				perChange(b, len(changes))
			})
		}
		stream := encode(b, NewTightEncoder, changes)
		b.Run(fmt.Sprintf("read/%d", len(changes)), func(b *testing.B) {
			for b.Loop() {
				drain(b, bytes.NewReader(stream))
			}
			perChange(b, len(changes))
		})
	}
}

func BenchmarkSealedBlobs(b *testing.B) {
	changes := slices.Repeat([]Change{row(noise(1e6))}, 20)
	b.Run("write", func(b *testing.B) {
		b.SetBytes(20e6)
		for b.Loop() {
			w, err := Seal(io.Discard, testKey, testHeader)
			if err != nil {
				b.Fatal(err)
			}
			write(b, NewTightEncoder(w), changes)
		}
	})
	file := seal(b, testHeader, encode(b, NewEncoder, changes))
	b.Run("read", func(b *testing.B) {
		b.SetBytes(20e6)
		for b.Loop() {
			_, r, err := Open(bytes.NewReader(file), ownKey)
			if err != nil {
				b.Fatal(err)
			}
			drain(b, r)
		}
	})
}
