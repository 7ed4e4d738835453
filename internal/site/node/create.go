package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/txfile"
)

// install makes the node's own tables.
func (n *Node) install(s *state) error {
	s.Format = format
	n.state, n.schema = s, &schema.Node{}
	return steps.Run(
		n.db.Install,
		func() error { return n.write("schema", n.schema, "") },
		func() error { return n.write("state", s, "") },
	)
}

// Seed is all that a new node starts with.
type Seed struct {
	Header  txfile.Header
	Control protocol.Down
	Key     txfile.Key
	// URLs are the hub's. Via is its folder, if it has no URL.
	URLs []string
	Via  string
	// Rows gives its subset, a batch at a time.
	Rows func(yield func([]txfile.Change) bool)
}

// Create writes a node, filled and ready, to a new file that is private to its
// owner. The file is whole only if Create succeeds.
func Create(ctx context.Context, path string, seed Seed, options Options) (err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	// Closing any descriptor of a database drops SQLite's locks, so this one goes last.
	defer file.Close()
	n, err := connect(path, options)
	if err != nil {
		return err
	}
	seed.Header.Direction = txfile.Up
	s := &state{Address: seed.Header.Address, Key: seed.Key[:], Via: seed.Via, Cycle: seed.Header.Position, Retain: seed.Control.Retain}
	s.learnVersions(seed.Header, &seed.Control)
	s.URLs = seed.URLs
	fill := func() error {
		return steps.Run(
			func() error { return n.install(s) },
			func() error { return n.db.Fill(seed.Control.Schema, func() error { return n.fill(seed) }) },
			func() error { return n.adoptSchema(seed.Control.Schema) },
			func() error { return n.addLeases(seed.Control) },
			n.passTakenKeys,
			func() error { return n.db.InstallCapture(n.schema) },
			n.db.SetVerified,
			func() error { return n.write("state", s, "") },
		)
	}
	// Nobody sees the file until it is whole, so it needs no journal, and one sync.
	err = steps.Run(
		n.db.SkipDurability,
		func() error { return n.db.Transact(ctx, "node create", fill) },
		n.db.AllowReaders,
	)
	err = errors.Join(err, n.Close())
	if err != nil {
		return fmt.Errorf("fill node %s: %w", seed.Header.Node, err)
	}
	return file.Sync()
}

// fill writes the seed's rows, and meanwhile works out their checksums.
func (n *Node) fill(seed Seed) error {
	f := &filling{Node: n, sent: seed.Control.Schema, sums: n.db.FirstChecksums()}
	for batch := range seed.Rows {
		summed := make(chan error, 1)
		go func() { summed <- f.eachTable(batch, f.addChecksums) }()
		inserted := f.eachTable(batch, f.insert)
		if err := errors.Join(inserted, <-summed); err != nil {
			return err
		}
	}
	return f.sums.Save()
}

type filling struct {
	*Node
	sent *schema.Node
	sums store.Checksums
	// writes and values are room for insert.
	writes []engine.Write
	values []any
}

// eachTable gives the runs of a batch that belong to one table.
func (f *filling) eachTable(batch []txfile.Change, each func(*schema.Table, []txfile.Change) error) error {
	for len(batch) > 0 {
		end := 1
		for end < len(batch) && batch[end].Table == batch[0].Table {
			end++
		}
		if err := each(f.sent.Table(batch[0].Table), batch[:end]); err != nil {
			return err
		}
		batch = batch[end:]
	}
	return nil
}

func (f *filling) addChecksums(t *schema.Table, rows []txfile.Change) error {
	for i := range rows {
		if err := f.sums.Add(t, rows[i]); err != nil {
			return err
		}
	}
	return nil
}

func (f *filling) insert(t *schema.Table, rows []txfile.Change) error {
	columns := slices.Concat(t.Key, places(t, rows[0].Columns))
	f.writes, f.values = f.writes[:0], f.values[:0]
	for i := range rows {
		start := len(f.values)
		f.values = append(append(f.values, rows[i].Key...), rows[i].New...)
		f.writes = append(f.writes, engine.Write{Op: txfile.Insert, Table: t, Columns: columns, Values: f.values[start:]})
	}
	return f.db.InsertAll(f.writes)
}
