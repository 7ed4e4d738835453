// Package extract writes the databases of new nodes, filled with the rows that a distribution reads for them.
//
// It is the only place where the head office uses a site's code to write a node. Rows flow one way:
// [Run] reads them from package distribute, and hands them to package node.
package extract

import (
	"context"
	"os"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/driver"
	"github.com/satchel/satchel/internal/site/node"
	"github.com/satchel/satchel/txfile"
)

// Config names the new nodes, and has what they start with beside their rows.
type Config struct {
	Folder Folder
	// Nodes has the first incarnation of each new node.
	Nodes []*ledger.Incarnation
	// Key returns a node's secret key.
	Key func(name string, incarnation txfile.Incarnation) txfile.Key
	// URLs are the hub's addresses.
	URLs []string
	// Via is the hub's mailbox folder, if the hub has no URL.
	Via string
	// Extend registers the application's SQL functions and collations.
	Extend driver.Extend
}

const (
	// maxWriters bounds the databases that are written at once.
	maxWriters = 8
	// batchBytes is about how many bytes of rows go to a database's goroutine at once.
	batchBytes = 256 << 10
	// queueLength is how many batches may wait for that goroutine.
	queueLength = 4
	// rowOverhead is what a row counts toward batchBytes beside its values.
	rowOverhead = 128
)

// Run runs a distribution, and writes the new nodes' databases from its snapshot, so that they start
// exactly at its cycle. The caller holds the hub's lock exclusively, and then calls [Folder.Publish].
func Run(ctx context.Context, distribution distribute.Config, c Config) error {
	if err := os.MkdirAll(string(c.Folder), 0o777); err != nil {
		return err
	}
	risingBlocks, err := c.distribute(ctx, distribution)
	if err != nil {
		return err
	}
	return c.addRisingBlocks(ctx, risingBlocks)
}

// distribute fills the databases, commits the cycle, and returns the rising blocks of keys by node.
func (c Config) distribute(
	ctx context.Context, distribution distribute.Config,
) (map[string][]protocol.RisingBlock, error) {
	d, err := distribute.Begin(ctx, distribution, c.Nodes)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	if err := c.fillAll(ctx, d.Seeds()); err != nil {
		return nil, err
	}
	if _, err := d.Commit(); err != nil {
		return nil, err
	}
	return d.RisingBlocks(), nil
}

// fillAll reads the hub in the caller's goroutine, while other goroutines write the databases.
func (c Config) fillAll(ctx context.Context, seeds []*distribute.Seed) error {
	writers, stopped := errgroup.WithContext(ctx)
	writers.SetLimit(min(runtime.GOMAXPROCS(0)+1, maxWriters))
	for _, seed := range seeds {
		queue := newRowQueue(stopped)
		writers.Go(func() error { return c.create(ctx, seed, queue) })
		if err := queue.send(seed); err != nil {
			_ = writers.Wait() // the files must be closed before they are removed
			return err
		}
	}
	return writers.Wait()
}

// create writes one database, with the rows that come through a queue.
func (c Config) create(ctx context.Context, seed *distribute.Seed, queue *rowQueue) error {
	name := seed.Header.Node
	content := node.Seed{
		Header:  seed.Header,
		Control: seed.Control,
		Key:     c.Key(name, seed.Header.Incarnation),
		URLs:    c.URLs,
		Via:     c.Via,
		Rows:    queue.receive,
	}
	return node.Create(ctx, c.Folder.partialPath(name), content, node.Options{Extend: c.Extend})
}

func (c Config) addRisingBlocks(ctx context.Context, byNode map[string][]protocol.RisingBlock) error {
	var writers errgroup.Group
	writers.SetLimit(maxWriters)
	for name, blocks := range byNode {
		if len(blocks) == 0 {
			continue
		}
		path := c.Folder.partialPath(name)
		writers.Go(func() error { return node.AddRisingBlocks(ctx, path, blocks, node.Options{Extend: c.Extend}) })
	}
	return writers.Wait()
}

// rowQueue carries a node's rows, in batches, from the goroutine that reads them to the one that writes them.
type rowQueue struct {
	batches chan []txfile.Change
	// written brings batches back, for their arrays to be used again.
	written chan []txfile.Change
	// stopped ends when the writing of any database fails.
	stopped context.Context
	// batch has the rows that have not been sent yet.
	batch     []txfile.Change
	batchSize int
}

func newRowQueue(stopped context.Context) *rowQueue {
	return &rowQueue{
		batches: make(chan []txfile.Change, queueLength),
		written: make(chan []txfile.Change, queueLength+2),
		stopped: stopped,
	}
}

// send puts all of a seed's rows into the queue, and closes the queue.
func (q *rowQueue) send(seed *distribute.Seed) error {
	defer close(q.batches)
	if err := seed.EachRow(q.add); err != nil {
		return err
	}
	return q.flush()
}

func (q *rowQueue) add(row txfile.Change) error {
	q.batch = append(q.batch, row)
	q.batchSize += rowOverhead + value.Size(row.New)
	if q.batchSize < batchBytes {
		return nil
	}
	return q.flush()
}

func (q *rowQueue) flush() error {
	select {
	case q.batches <- q.batch:
		q.batch = q.emptyBatch()
		q.batchSize = 0
		return nil
	case <-q.stopped.Done():
		return context.Cause(q.stopped)
	}
}

// emptyBatch makes a batch only if none has come back. So there are never more than written can hold.
func (q *rowQueue) emptyBatch() []txfile.Change {
	select {
	case batch := <-q.written:
		return batch[:0]
	default:
		return make([]txfile.Change, 0, len(q.batch))
	}
}

func (q *rowQueue) receive(yield func([]txfile.Change) bool) {
	for batch := range q.batches {
		if !yield(batch) {
			return
		}
		clear(batch)
		q.written <- batch
	}
}
