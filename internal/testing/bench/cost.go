package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// cost is what some work took. Memory, and the CPU time of a process that goes
// on running, come from /proc, and are zero where there is none.
type cost struct {
	wall, cpu time.Duration
	peakMiB   float64
}

// then returns the cost of one piece of work after another.
func (c cost) then(next cost) cost {
	return cost{c.wall + next.wall, c.cpu + next.cpu, max(c.peakMiB, next.peakMiB)}
}

func (c cost) String() string {
	return fmt.Sprintf("%s, %s CPU, %.0f MiB", seconds(c.wall), seconds(c.cpu), c.peakMiB)
}

func seconds(d time.Duration) string {
	if d < 100*time.Millisecond {
		return fmt.Sprintf("%.3f s", d.Seconds())
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

// costOfCommand runs a command. It samples the peak while the process lives,
// since the one that the kernel reports afterwards includes the parent's memory.
func costOfCommand(cmd *exec.Cmd) (c cost, err error) {
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return c, err
	}
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	sample := time.NewTicker(4 * time.Millisecond)
	defer sample.Stop()
	for {
		select {
		case <-sample.C:
			c.peakMiB = max(c.peakMiB, peakMiB(cmd.Process.Pid))
		case err := <-done:
			c.wall = time.Since(start)
			c.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			return c, err
		}
	}
}

// costWithin returns what a running process spends while work runs.
func costWithin(pid int, work func()) cost {
	const resetPeak = "5"
	_ = os.WriteFile(proc(pid, "clear_refs"), []byte(resetPeak), 0) // there may be no /proc
	before := cpuTime(pid)
	start := time.Now()
	work()
	return cost{time.Since(start), cpuTime(pid) - before, peakMiB(pid)}
}

func proc(pid int, file string) string { return fmt.Sprintf("/proc/%d/%s", pid, file) }

func peakMiB(pid int) float64 { return procMiB(proc(pid, "status"), "VmHWM") }

func cpuTime(pid int) (total time.Duration) {
	const tick, user, system = 10 * time.Millisecond, 11, 12
	stat, _ := os.ReadFile(proc(pid, "stat"))
	afterName := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
	if len(afterName) <= system {
		return 0
	}
	for _, field := range afterName[user : system+1] {
		ticks, _ := strconv.Atoi(field)
		total += time.Duration(ticks) * tick
	}
	return total
}

// procField returns the value of a "name: value" line, or "".
func procField(file, name string) string {
	content, _ := os.ReadFile(file)
	for line := range strings.Lines(string(content)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func procMiB(file, name string) float64 {
	kib, _ := strconv.ParseFloat(strings.TrimSuffix(procField(file, name), " kB"), 64)
	return kib / 1024
}
