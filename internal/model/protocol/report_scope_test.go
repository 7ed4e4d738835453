package protocol

import "testing"

func TestAReportOfTooManyBucketsNamesWholeTables(t *testing.T) {
	for size, want := range map[int]int{maxReportBuckets: maxReportBuckets, maxReportBuckets + 1: 0} {
		scope := []Reload{{Table: 3, Of: MaxBuckets, Buckets: make([]int, size)}}
		read, err := ReadReport(Report{Unlogged: &Unlogged{Scope: scope}}.Change())
		if err != nil {
			t.Fatal(err)
		}
		if got := read.Unlogged.Scope[0]; got.Table != 3 || len(got.Buckets) != want {
			t.Errorf("%d buckets became %d of table %d", size, len(got.Buckets), got.Table)
		}
	}
}
