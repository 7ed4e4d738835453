package office_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

const (
	rushNodes  = 2000
	rushAtOnce = 200
)

// BenchmarkServeRush has 2,000 real nodes call one `satchel hub serve` process on
// loopback, 200 at a time. Each has a transaction to send and a cycle to fetch.
// They start as a cycle does that has a new price for all, and their calls start
// further ones. It times only the line.
func BenchmarkServeRush(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("the server's peak memory is read from /proc")
	}
	program := filepath.Join(b.TempDir(), "satchel")
	if output, err := exec.Command("go", "build", "-o", program, "../../../cmd/satchel").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	for b.Loop() {
		f, nodes := rushFleet(b)
		server := startServer(f, program)
		r := &rush{seats: make(chan struct{}, rushAtOnce), server: server}
		r.run(b, nodes)
		f.Await("all the work to be applied", func() bool {
			applied := 0
			for _, cycle := range server.logged("cycle") {
				applied += cycle.Transactions
			}
			return applied == rushNodes && f.HQ.Text("SELECT count(*) FROM visit") == strconv.Itoa(rushNodes)
		})
		slices.Sort(r.times)
		b.ReportMetric(float64(r.failures.Load()), "failures")
		b.ReportMetric(r.times[len(r.times)/2].Seconds()*1000, "median-ms")
		b.ReportMetric(r.times[len(r.times)*99/100].Seconds()*1000, "p99-ms")
		b.ReportMetric((r.after.server-r.before.server)/rushNodes, "server-cpu-ms/call")
		b.ReportMetric((r.after.nodes-r.before.nodes)/rushNodes, "node-cpu-ms/call")
		b.ReportMetric(100*server.cycling(r.before.at, r.after.at).Seconds()/r.after.at.Sub(r.before.at).Seconds(),
			"%-in-cycles")
		b.ReportMetric(server.peakMemory(), "server-MiB")
		b.ReportMetric(0, "ns/op")
		for _, n := range nodes {
			f.Must(n.Close())
		}
	}
}

// rushFleet returns open nodes whose work is packed, and whose files wait.
func rushFleet(b *testing.B) (*fleettest.Fleet, []*client.Node) {
	f := fleettest.New(b, fleettest.SQLite, `
		CREATE TABLE price (id INTEGER PRIMARY KEY, amount INTEGER);
		CREATE TABLE visit (id INTEGER PRIMARY KEY, rep TEXT NOT NULL, note TEXT);
		CREATE INDEX visit_rep ON visit (rep)`,
		"hooks: {before_cycle: ': > cycling'}\ntables:\n  price: {send: all, accept: none}\n"+
			"  visit: {send: {param: name, by: rep}}")
	for i := range rushNodes {
		f.Names = append(f.Names, fmt.Sprint("rep", i))
	}
	_, err := f.Hub.Nodes.Add(b.Context(), f.Dir, nil, f.Names...)
	f.Must(err)
	f.HQ.Write("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 300) INSERT INTO price " +
		"SELECT i, random() FROM n")
	f.Cycle()
	var nodes []*client.Node
	for _, name := range f.Names {
		f.Node(name).Write("INSERT INTO visit SELECT id, '" + name +
			"', hex(randomblob(2000)) FROM satchel_next_id WHERE name = 'visit'")
		n := f.Client(name)
		_, err := n.Sync(b.Context(), client.SyncOptions{Only: client.PreComms})
		f.Must(err)
		nodes = append(nodes, n)
	}
	return f, nodes
}

// rush is a transport that holds all nodes until each is ready, and again until
// each is done, so that their work off the line takes nothing from the server.
type rush struct {
	server      *serverProcess
	seats       chan struct{}
	ready, done sync.WaitGroup
	failures    atomic.Int64

	start         sync.Once
	before, after processorTime

	mutex sync.Mutex
	times []time.Duration
}

// processorTime is in milliseconds. The server's includes its cycles.
type processorTime struct {
	at            time.Time
	server, nodes float64
}

func (r *rush) spent() processorTime {
	read := func(pid int) float64 {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')'):])
		user, _ := strconv.ParseFloat(string(fields[12]), 64)
		system, _ := strconv.ParseFloat(string(fields[13]), 64)
		return 10 * (user + system)
	}
	return processorTime{time.Now(), read(r.server.pid), read(os.Getpid())}
}

func (r *rush) run(b *testing.B, nodes []*client.Node) {
	var all sync.WaitGroup
	r.ready.Add(len(nodes))
	r.done.Add(len(nodes))
	for _, n := range nodes {
		all.Go(func() {
			result, err := n.Sync(b.Context(), client.SyncOptions{
				Only: client.Comms, Transport: r, Timeout: 2 * time.Minute,
			})
			if (err != nil || result.FilesSent == 0 || result.FilesReceived == 0) && r.failures.Add(1) == 1 {
				b.Errorf("%s moved %+v: %v", n.Name(), result, err)
			}
		})
	}
	all.Wait()
}

func (r *rush) Exchange(ctx context.Context, call *client.Call) error {
	line, err := client.HTTP(r.server.url, client.HTTPOptions{})
	r.ready.Done()
	if err != nil {
		return err
	}
	await(ctx, &r.ready)
	r.start.Do(func() {
		r.server.startCycle()
		r.before = r.spent()
	})
	r.seats <- struct{}{}
	began := time.Now()
	err = line.Exchange(ctx, call)
	took := time.Since(began)
	<-r.seats
	r.mutex.Lock()
	r.times = append(r.times, took)
	if len(r.times) == rushNodes {
		r.after = r.spent()
	}
	r.mutex.Unlock()
	r.done.Done()
	await(ctx, &r.done)
	return err
}

func await(ctx context.Context, group *sync.WaitGroup) {
	ctx, stop := context.WithCancel(ctx)
	go func() {
		group.Wait()
		stop()
	}()
	<-ctx.Done()
}

type serverProcess struct {
	*fleettest.Fleet
	pid      int
	url, log string
}

func startServer(f *fleettest.Fleet, program string) *serverProcess {
	log, err := os.Create(filepath.Join(f.Dir, "serve.log"))
	f.Must(err)
	defer log.Close()
	cmd := exec.Command(program, "hub", "serve", "--config", f.Config(), "--listen", "127.0.0.1:0", "--console",
		"off", "--json")
	cmd.Dir, cmd.Stderr = f.Dir, log
	f.Must(cmd.Start())
	f.T.Cleanup(func() {
		f.Must(cmd.Process.Signal(syscall.SIGTERM))
		f.Must(cmd.Wait())
	})
	s := &serverProcess{Fleet: f, pid: cmd.Process.Pid, log: log.Name()}
	f.Await("the server", func() bool {
		for _, line := range s.logged("serving") {
			s.url = line.URL
		}
		return s.url != ""
	})
	return s
}

type logLine struct {
	Time         time.Time
	Msg, URL     string
	Duration     time.Duration
	Transactions int
}

func (s *serverProcess) logged(message string) (lines []logLine) {
	text, err := os.ReadFile(s.log)
	s.Must(err)
	for text := range bytes.Lines(text) {
		var line logLine
		if json.Unmarshal(text, &line) == nil && line.Msg == message {
			lines = append(lines, line)
		}
	}
	return lines
}

// startCycle changes a price, and returns as the cycle for it begins.
func (s *serverProcess) startCycle() {
	sign := filepath.Join(s.Dir, "cycling")
	begun := func() bool { return os.Remove(sign) == nil }
	s.Await("the server's first cycle", begun)
	time.Sleep(time.Second) // for that one to end
	begun()
	s.HQ.Write("UPDATE price SET amount = 0 WHERE id = 1")
	s.Await("the cycle of the new price", begun)
}

// cycling returns for how much of a period a cycle was running.
func (s *serverProcess) cycling(from, to time.Time) (total time.Duration) {
	for _, cycle := range s.logged("cycle") {
		ended := cycle.Time.Sub(from)
		total += max(0, min(ended, to.Sub(from))-max(ended-cycle.Duration, 0))
	}
	return total
}

// peakMemory is in MiB.
func (s *serverProcess) peakMemory() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid))
	s.Must(err)
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	s.Must(err)
	return kib / 1024
}
