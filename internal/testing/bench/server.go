package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"time"
)

// process is a satchel command that runs beside the steps, until the fleet is removed.
type process struct {
	pid int
	// log is the file that has all its output.
	log   string
	ended chan struct{}
}

// start runs satchel in the background.
func (f *fleet) start(args ...string) process {
	if f.err != nil {
		return process{}
	}
	log, err := os.CreateTemp(f.dir, "*.log")
	if err != nil {
		f.fail(err)
		return process{}
	}
	defer log.Close()
	ctx, stop := context.WithCancel(f.bench.ctx)
	cmd := f.prepare(ctx, args...)
	cmd.Stdout = log
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		stop()
		f.fail(err)
		return process{}
	}
	p := process{pid: cmd.Process.Pid, log: log.Name(), ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // its log says why it has ended
		close(p.ended)
	}()
	f.cleanups = append(f.cleanups, func() {
		stop()
		<-p.ended
	})
	return p
}

// patience is how long the benchmark waits for a process to do something.
const patience = time.Minute

// await waits until done reports true.
func (f *fleet) await(what string, done func() bool) {
	for began := time.Now(); f.err == nil && !done(); time.Sleep(5 * time.Millisecond) {
		f.fail(f.bench.ctx.Err())
		if time.Since(began) > patience {
			f.fail(fmt.Errorf("gave up waiting for %s", what))
		}
	}
}

// awaitOutput waits until a process has printed a match of a pattern, and returns the match's last group.
func (f *fleet) awaitOutput(p process, pattern string) (group string) {
	wanted := regexp.MustCompile(pattern)
	f.await(pattern, func() bool {
		output, _ := os.ReadFile(p.log)
		if match := wanted.FindSubmatch(output); match != nil {
			group = string(match[len(match)-1])
			return true
		}
		select {
		case <-p.ended:
			output, _ = os.ReadFile(p.log)
			f.fail(fmt.Errorf("satchel has ended: %.2000s", output))
		default:
		}
		return false
	})
	return group
}

// anyPort has the system choose a port of the loopback interface.
const anyPort = "127.0.0.1:0"

// serve starts `hub serve`, with its console at an address or "off". It returns the URL for nodes.
func (f *fleet) serve(console string) (server process, url string) {
	server = f.start("hub", "serve", "--listen", anyPort, "--console", console)
	return server, f.awaitOutput(server, `msg=serving url=(\S+) `)
}

// cycleOnChange gives the hub its default cycles, for a measurement in which `hub serve` runs them.
func (f *fleet) cycleOnChange() {
	rules, err := os.ReadFile(f.path("satchel.yaml"))
	f.fail(err)
	f.save("satchel.yaml", regexp.MustCompile(`(?m)^cycles: .*\n`).ReplaceAllString(string(rules), ""))
}
