package sim

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/sqlite/nodedb"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/internal/testing/pgtest"
)

var (
	seeds   = flag.String("seeds", "", "the seeds to run, as `N or FIRST-LAST`")
	steps   = flag.Int("steps", 70, "the steps in a run")
	only    = flag.String("only", "", "the steps to take, as `N,N,...`")
	shrink  = flag.Bool("shrink", false, "cut a failure down to the steps that it needs")
	without = flag.String("without", "", "table keys to leave out of the rules, as `KEY,KEY,...`")
	often   = flag.String("often", "", "a kind of accident to have often, such as 'hub backup or restore'")
	limit   = flag.Int("failures", 1, "stop after this many failures")
)

// configs gives a run for each seed of the flag, or of the default.
func configs(t *testing.T, otherwise string) (all []Config) {
	numbers := func(text, separator string) (found []int) {
		for part := range strings.SplitSeq(text, separator) {
			n, err := strconv.Atoi(part)
			if err != nil {
				t.Fatal(err)
			}
			found = append(found, n)
		}
		return found
	}
	if *seeds != "" {
		otherwise = *seeds
	}
	// Memory spares a run its fsyncs.
	dir, err := os.MkdirTemp("/dev/shm", "satchel-sim")
	if err != nil {
		dir = t.TempDir()
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	c := Config{Steps: *steps, Dir: dir, Often: *often, Without: strings.Split(*without, ",")}
	span := numbers(otherwise, "-")
	if *only != "" {
		c.Only = numbers(*only, ",")
	}
	for seed := span[0]; seed <= span[len(span)-1]; seed++ {
		c.Seed = uint64(seed)
		all = append(all, c)
	}
	return all
}

// failureKind is the start of a failure's text, without its numbers.
func failureKind(failure error) string {
	return fmt.Sprintf("%.50s", regexp.MustCompile(`\d`).ReplaceAllString(failure.Error(), ""))
}

// play runs a seed, and reports its failure with the command that replays it.
func play(t *testing.T, c Config, run func(Config) Result) Result {
	result := run(c)
	if result.Failure == nil {
		return result
	}
	replay := fmt.Sprintf("go test ./internal/testing/sim -run '^%s$' -seeds %d -steps %d", t.Name(), c.Seed, c.Steps)
	if c.Often != "" {
		replay += fmt.Sprintf(" -often %q", c.Often)
	}
	if *shrink {
		c.Only = Shrink(c, func(c Config) bool {
			smaller := run(c)
			same := smaller.Failure != nil && failureKind(smaller.Failure) == failureKind(result.Failure)
			if same {
				result = smaller
			}
			return same
		})
	}
	if len(c.Only) > 0 {
		replay += " -only " + strings.ReplaceAll(strings.Trim(fmt.Sprint(c.Only), "[]"), " ", ",")
	}
	t.Errorf("\n%s\nseed %d: %v\nreplay: %s", strings.Join(result.Trace, "\n"), c.Seed, result.Failure, replay)
	return result
}

func playAll(t *testing.T, all []Config, run func(Config) Result) {
	counts := map[string]int{}
	failures := 0
	for i, c := range all {
		result := play(t, c, run)
		if result.Failure != nil {
			failures++
			if failures == *limit {
				t.FailNow()
			}
		}
		counts[fmt.Sprintf("rounds to heal: %2d", result.Rounds)]++
		for what, n := range result.Counts {
			counts[what] += n
		}
		if (i+1)%500 == 0 {
			t.Logf("%d failures up to seed %d", failures, c.Seed)
		}
	}
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%8d %s", counts[what], what)
	}
}

func onPostgres(t *testing.T) func(Config) Result {
	pgtest.Start(t) // it skips the test if there is no server
	return func(c Config) (result Result) {
		t.Run(fmt.Sprint(c.Seed), func(t *testing.T) {
			c.Postgres = pgtest.Start(t)
			result = Run(t.Context(), c)
		})
		return result
	}
}

// A run has few rows, so only a small buffer sends logs, losses and history to disk.
func init() { spool.SetBufferSize(1000) }

// Small pieces have short logs cut in stages too.
func init() { nodedb.PieceRows = 8 }

func TestSQLite(t *testing.T) {
	playAll(t, configs(t, "1-12"), func(c Config) Result { return Run(t.Context(), c) })
}

func TestPostgres(t *testing.T) { playAll(t, configs(t, "1-2"), onPostgres(t)) }

func TestEnginesAgree(t *testing.T) {
	postgres := onPostgres(t)
	playAll(t, configs(t, "3-4"), func(c Config) Result {
		c.Portable = true
		first := Run(t.Context(), c)
		if first.Failure != nil {
			return first
		}
		second := postgres(c)
		if second.Failure == nil && first.Outcome != second.Outcome {
			second.Failure = fmt.Errorf("unlike SQLite, PostgreSQL:%s", lineDifference(second.Outcome, first.Outcome))
		}
		return second
	})
}
