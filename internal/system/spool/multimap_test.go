package spool

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAMultimapAgreesWithAMap(t *testing.T) {
	defer SetBufferSize(0)
	for _, size := range []int{0, 1, 300, 40_000} {
		SetBufferSize(size)
		random := rand.New(rand.NewPCG(1, uint64(size)))
		var m Multimap
		model := map[string][]string{}
		for step := range 3000 {
			// Some keys are empty, some share a long prefix, and some have values in several blocks.
			key := strings.Repeat("k", random.IntN(3)*5) + strings.Repeat(fmt.Sprint(random.IntN(200)), random.IntN(2))
			value := strings.Repeat(fmt.Sprint(step), random.IntN(20))
			switch {
			case step%500 == 499:
				checkEach(t, &m, model)
			case random.IntN(3) == 0:
				checkFind(t, &m, key, model[key])
			default:
				m.Add([]byte(key), []byte(value))
				model[key] = append(model[key], value)
			}
		}
		if spilled := len(m.runs) > 0; spilled != (size > 0) {
			t.Errorf("with a buffer of %d, there are %d runs", size, len(m.runs))
		}
		m.Close()
		checkEach(t, &m, nil)
	}
}

func checkFind(t *testing.T, m *Multimap, key string, want []string) {
	t.Helper()
	var got []string
	err := m.Find([]byte(key), func(value []byte) error {
		got = append(got, string(value))
		return nil
	})
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("%q has %q, %v; want %q", key, got, err, want)
	}
}

func checkEach(t *testing.T, m *Multimap, model map[string][]string) {
	t.Helper()
	var got, want [][2]string
	for _, key := range slices.Sorted(maps.Keys(model)) {
		for _, value := range model[key] {
			want = append(want, [2]string{key, value})
		}
	}
	err := m.Each(func(key, value []byte) error {
		got = append(got, [2]string{string(key), string(value)})
		return nil
	})
	if err != nil || !slices.Equal(got, want) || m.Len() != len(want) {
		t.Fatalf("got %d pairs of %d, %v; want %d, in order", len(got), m.Len(), err, len(want))
	}
}

func TestAMultimapThatCannotWriteSaysSo(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	t.Setenv("TMPDIR", missing)
	t.Setenv("TMP", missing)
	SetBufferSize(1)
	defer SetBufferSize(0)
	var m Multimap
	defer m.Close()
	m.Add([]byte("key"), nil)
	if _, err := m.Has([]byte("key")); err == nil {
		t.Error("Has hides the failure")
	}
	if err := m.Each(func(_, _ []byte) error { return nil }); err == nil {
		t.Error("Each hides the failure")
	}
}
