package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/disk"
	"github.com/satchel/satchel/txfile"
)

// Seed is all that a new node starts with.
type Seed struct {
	// Header and Control are those of the refresh that would bring the same rows.
	Header  txfile.Header
	Control protocol.Down
	Key     txfile.Key
	// URLs are the hub's addresses.
	URLs []string
	// Via is the hub's mailbox folder, if the hub has no URL.
	Via string
	// Rows gives the node's subset, a batch at a time. A batch is valid until the next is asked for.
	Rows func(yield func([]txfile.Change) bool)
}

// Create writes a node, filled and ready, to a new file that is private to its
// owner. The file is whole only if Create succeeds.
func Create(ctx context.Context, path string, seed Seed, options Options) error {
	file, err := disk.OpenPrivate(path, os.O_RDWR|os.O_TRUNC)
	if err != nil {
		return err
	}
	// Closing any descriptor of a database drops SQLite's locks, so this one goes last.
	defer file.Close()
	n, err := connect(path, options)
	if err != nil {
		return err
	}
	createErr := n.create(ctx, seed)
	if err := errors.Join(createErr, n.Close()); err != nil {
		return fmt.Errorf("fill node %s: %w", seed.Header.Node, err)
	}
	return file.Sync()
}

func (n *Node) create(ctx context.Context, seed Seed) error {
	// Nobody sees the file until it is whole, so it needs no journal, and one sync.
	if err := n.db.SkipDurability(); err != nil {
		return err
	}
	if err := n.db.Transact(ctx, "node create", func() error { return n.installSeed(seed) }); err != nil {
		return err
	}
	return n.db.AllowReaders()
}

// installSeed makes Satchel's tables and the application's, fills them, and starts capture.
func (n *Node) installSeed(seed Seed) error {
	if err := n.install(firstState(seed)); err != nil {
		return err
	}
	if err := n.db.Fill(seed.Control.Schema, func() error { return fill(n.db, seed) }); err != nil {
		return err
	}
	if err := n.setSchema(seed.Control.Schema); err != nil {
		return err
	}
	if err := n.keepForHubHalf(&seed.Control); err != nil {
		return err
	}
	if err := n.leases.add(&seed.Control); err != nil {
		return err
	}
	if err := n.leases.skipTakenKeys(); err != nil {
		return err
	}
	if err := n.db.InstallCapture(n.schema); err != nil {
		return err
	}
	if err := n.db.SetVerified(); err != nil {
		return err
	}
	return n.writeDocument(stateDocument, n.state)
}

func firstState(seed Seed) *state {
	s := &state{
		Address: seed.Header.Address,
		Key:     seed.Key[:],
		URLs:    seed.URLs,
		Via:     seed.Via,
		Cycle:   seed.Header.Position,
		Retain:  seed.Control.Retain,
	}
	s.Address.Direction = txfile.Up
	s.learnVersions(seed.Header, &seed.Control)
	return s
}

// install makes Satchel's tables, and stores a first state and an empty schema.
func (n *Node) install(s *state) error {
	s.Format = format
	n.state = s
	n.schema = &schema.NodeSchema{}
	if err := n.db.Install(); err != nil {
		return err
	}
	if err := n.writeDocument(schemaDocument, n.schema); err != nil {
		return err
	}
	return n.writeDocument(stateDocument, s)
}

// fill writes the seed's rows, and meanwhile works out their checksums.
func fill(db store.DB, seed Seed) error {
	f := &filler{db: db, sent: seed.Control.Schema, sums: db.FirstChecksums()}
	for batch := range seed.Rows {
		summed := make(chan error, 1)
		go func() { summed <- f.eachTable(batch, f.addChecksums) }()
		insertErr := f.eachTable(batch, f.insert)
		if err := errors.Join(insertErr, <-summed); err != nil {
			return err
		}
	}
	return f.sums.Save()
}

// filler writes the rows of a new node.
type filler struct {
	db   store.Rows
	sent *schema.NodeSchema
	sums store.Checksums
	// values is a buffer that insert reuses.
	values []any
}

// eachTable gives the runs of a batch that belong to one table.
func (f *filler) eachTable(batch []txfile.Change, each func(*schema.Table, []txfile.Change) error) error {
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

func (f *filler) addChecksums(t *schema.Table, rows []txfile.Change) error {
	for i := range rows {
		if err := f.sums.Add(t, rows[i]); err != nil {
			return err
		}
	}
	return nil
}

func (f *filler) insert(t *schema.Table, rows []txfile.Change) error {
	columns := slices.Concat(t.Key, columnIndexes(t, rows[0].Columns))
	f.values = f.values[:0]
	for i := range rows {
		f.values = append(f.values, rows[i].Key...)
		f.values = append(f.values, rows[i].New...)
	}
	return f.db.InsertAll(t, columns, f.values)
}
