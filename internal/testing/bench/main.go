// Command bench measures Satchel, and prints the results as a Markdown table.
// docs/performance.md describes the method. Run it from anywhere in the module:
//
//	go run ./internal/testing/bench [FLAGS] [FIGURE…]
//	go run ./internal/testing/bench -wide [FLAGS] [SCENARIO…]
//
// A figure compares Satchel with a yardstick: read figures.go first. A scenario
// times one feature at two sizes: wide.go lists them. Both work on a fleet (fleet.go).
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

const module = "github.com/satchel/satchel/"

// bench is one run: its flags, its programs and its scratch folder.
type bench struct {
	ctx      context.Context
	out, log io.Writer

	reps                int
	seed                uint64
	scale               float64
	postgres            string
	engines, interfaces string
	profile             string
	verbose             bool

	root, satchel, peerPath      string
	peerVersion, postgresVersion string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out, log io.Writer) (err error) {
	b := &bench{ctx: ctx, out: out, log: log}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(log)
	wide := flags.Bool("wide", false, "time the scenarios, in place of the figures")
	flags.IntVar(&b.reps, "reps", 200, "the size of the fleet")
	flags.Uint64Var(&b.seed, "seed", 1, "the workload's seed")
	flags.Float64Var(&b.scale, "scale", 1, "multiply every size but the fleet's by this")
	flags.StringVar(&b.postgres, "postgres", "",
		"also measure hubs in the PostgreSQL database at this `URL`, each in a schema that is dropped afterwards")
	flags.StringVar(&b.engines, "engines", "sqlite,postgres", "the hubs to measure")
	flags.StringVar(&b.interfaces, "interfaces", "command,api,http", "with -wide, the interfaces to go through")
	flags.StringVar(&b.satchel, "satchel", "", "measure this `PROGRAM`, and build none")
	flags.StringVar(&b.profile, "profile", "", "write a CPU profile of each step through the Go API into this `FOLDER`")
	flags.BoolVar(&b.verbose, "v", false, "print the cost of each step")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if b.reps < 1 || !(b.scale > 0) {
		return errors.New("-reps and -scale must be above zero")
	}
	b.root, err = os.MkdirTemp("", "satchel-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.root)) }()
	if b.satchel == "" {
		b.satchel, err = b.build("cmd/satchel")
	} else {
		b.satchel, err = filepath.Abs(b.satchel)
	}
	if err != nil {
		return err
	}
	if *wide {
		return b.scenarios(flags.Args())
	}
	return b.figures(flags.Args())
}

// build compiles one of the module's commands, and returns the program's path.
func (b *bench) build(pkg string) (string, error) {
	program := filepath.Join(b.root, path.Base(pkg)+".exe")
	output, err := exec.CommandContext(b.ctx, "go", "build", "-o", program, module+pkg).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", pkg, err, output)
	}
	return program, nil
}

// sized applies -scale.
func (b *bench) sized(n int) int { return max(1, int(float64(n)*b.scale)) }

// hubs returns the engines that are both asked for and available.
func (b *bench) hubs() ([]engine, error) {
	all := []engine{onSQLite, onPostgres}
	engines, err := choose(all, strings.Split(b.engines, ","), func(e engine) string { return e.name })
	if err != nil {
		return nil, err
	}
	if b.postgres == "" {
		engines = slices.DeleteFunc(engines, func(e engine) bool { return e == onPostgres })
	}
	if len(engines) == 0 {
		return nil, errors.New("-engines postgres needs -postgres URL")
	}
	return engines, nil
}

// choose returns the named ones of all, or with no names, all.
func choose[T any](all []T, names []string, nameOf func(T) string) (chosen []T, err error) {
	var known []string
	for _, one := range all {
		known = append(known, nameOf(one))
		if len(names) == 0 || slices.Contains(names, nameOf(one)) {
			chosen = append(chosen, one)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%q is none of %s (flags go before names)", name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}

func (b *bench) header(titles ...string) {
	b.row(titles...)
	b.row(slices.Repeat([]string{"---"}, len(titles))...)
}

func (b *bench) row(cells ...string) { fmt.Fprintf(b.out, "| %s |\n", strings.Join(cells, " | ")) }

// footer says what the table was measured on.
func (b *bench) footer() {
	machine := fmt.Sprintf("%d cores", runtime.NumCPU())
	if model := procField("/proc/cpuinfo", "model name"); model != "" {
		machine += fmt.Sprintf(" of %s, %.0f GiB", model, procMiB("/proc/meminfo", "MemTotal")/1024)
	}
	fmt.Fprintf(b.out, "\nMeasured on %s, %s/%s, with %s", machine, runtime.GOOS, runtime.GOARCH, runtime.Version())
	if b.postgresVersion != "" {
		fmt.Fprintf(b.out, ", PostgreSQL %s", b.postgresVersion)
	}
	if b.peerVersion != "" {
		fmt.Fprintf(b.out, ", and SQLite %s as the peer", b.peerVersion)
	}
	fmt.Fprintf(b.out, ". Seed %d, scale %g.\n", b.seed, b.scale)
}
