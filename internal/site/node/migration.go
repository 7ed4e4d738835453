package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// A node is ahead while its application has run a migration that the hub's schema lacks. It then
// packs no new work and applies no cycle, until one brings a schema that has the migration too.

// ErrAhead is an ErrSchema which says that a journal or user_version shows the node to be ahead.
var ErrAhead error = aheadError{}

type aheadError struct{}

func (aheadError) Error() string        { return "the node waits for the hub to migrate too" }
func (aheadError) Is(target error) bool { return target == ErrSchema }

// Migrate runs the application's migration tool with capture out of its way. The caller holds the Lock.
func (n *Node) Migrate(ctx context.Context, tool func() error) error {
	if _, err := n.PreComms(ctx); err != nil && !errors.Is(err, ErrSchema) {
		return err
	}
	var restoreGuards func() error
	dropGuards := func() (err error) {
		restoreGuards, err = n.db.DropColumnGuards(n.schema)
		return err
	}
	if err := n.update(ctx, "node unguard", dropGuards); err != nil {
		return err
	}
	toolErr := tool()
	restoreErr := n.update(context.WithoutCancel(ctx), "node guard", restoreGuards)
	if err := errors.Join(toolErr, restoreErr); err != nil {
		return err
	}
	return n.update(ctx, "node mark", n.cutUnlessAhead)
}

// KeepMigrations records that the hub is never to run the migrations that only the node has run.
func (n *Node) KeepMigrations(ctx context.Context) error {
	return n.update(ctx, "node own migrations", func() error {
		if err := n.migrations.markJournalsOwn(); err != nil {
			return err
		}
		return n.migrations.markVersionOwn()
	})
}

// Hold keeps the node at or below a schema version, or with 0, lets it follow
// the hub again. Meanwhile the node's work goes up, and later cycles wait.
func (n *Node) Hold(ctx context.Context, version uint32) error {
	return n.update(ctx, "node hold", func() error {
		n.state.Hold = version
		return nil
	})
}

// holdsBack reports whether a download has a schema that the application is not ready for.
func (n *Node) holdsBack(d *download) bool {
	return n.state.Hold != 0 && d.header.Schema > n.state.Hold
}

// migrations follows the migrations that a node's application runs.
type migrations struct{ node *Node }

// checkNotAhead returns ErrAhead if any migration is awaited.
func (m migrations) checkNotAhead(later ...*schema.NodeSchema) error {
	names, err := m.awaited(later...)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("%w (%s), and keeps its new work until then; if the hub is never to run that, "+
		"say so with `satchel migrate DB --own`", ErrAhead, strings.Join(names, ", "))
}

// awaited returns the migrations that the node has run, and that the hub should but has not, as
// far as the node's schema and some later ones show.
func (m migrations) awaited(later ...*schema.NodeSchema) ([]string, error) {
	names, err := m.awaitedInJournals(later...)
	if err != nil {
		return nil, err
	}
	version, err := m.awaitedVersion(later...)
	if err != nil {
		return nil, err
	}
	if version != 0 {
		names = append(names, fmt.Sprint("user_version ", version))
	}
	return names, nil
}

func (m migrations) awaitedInJournals(later ...*schema.NodeSchema) ([]string, error) {
	n := m.node
	names, err := n.db.UnreleasedMigrations(n.schema, later...)
	if err != nil {
		return nil, err
	}
	isOwn := func(name string) bool { return slices.Contains(n.state.OwnMigrations, name) }
	return slices.DeleteFunc(names, isOwn), nil
}

// awaitedVersion returns the node's user_version if that is above the hub's, and else 0. The number
// stands for a journal, unless the hub has none, or the node has counted further for itself.
func (m migrations) awaitedVersion(later ...*schema.NodeSchema) (int64, error) {
	n := m.node
	released := n.schema.Marks.UserVersion
	if released <= 0 || n.state.OwnVersion > released {
		return 0, nil
	}
	for _, s := range later {
		released = max(released, s.Marks.UserVersion)
	}
	version, err := n.db.UserVersion()
	if err != nil {
		return 0, err
	}
	if version <= released {
		return 0, nil
	}
	return version, nil
}

// markJournalsOwn stops the node from awaiting the migrations that are now in its journals.
func (m migrations) markJournalsOwn() error {
	names, err := m.awaitedInJournals()
	if err != nil {
		return err
	}
	m.node.state.OwnMigrations = append(m.node.state.OwnMigrations, names...)
	return nil
}

// markVersionOwn stops the node from awaiting its present user_version.
func (m migrations) markVersionOwn() error {
	version, err := m.awaitedVersion()
	if err != nil {
		return err
	}
	m.node.state.OwnVersion = max(m.node.state.OwnVersion, version)
	return nil
}

// markFirstJournalsOwn takes the node's migrations for its own if its schema has a journal or a
// user_version that the schema before lacked. An adopted database, say, may have a history of its own.
func (m migrations) markFirstJournalsOwn(before *schema.NodeSchema) error {
	if before.Marks.UserVersion <= 0 {
		if err := m.markVersionOwn(); err != nil {
			return err
		}
	}
	isNewJournal := func(l schema.Local) bool { return l.Journal != nil && before.LocalByID(l.Table.ID) == nil }
	if !slices.ContainsFunc(m.node.schema.Local, isNewJournal) {
		return nil
	}
	return m.markJournalsOwn()
}

// checkRequiredColumns fails if a table has been given a column without which it takes no row of the hub's.
func (m migrations) checkRequiredColumns() error {
	n := m.node
	for _, t := range n.schema.Tables {
		local, own, err := n.db.LocalTable(t)
		if err != nil {
			return err
		}
		if len(own) <= n.state.OwnColumns[t.ID] {
			continue
		}
		for _, column := range own {
			if c := local.Columns[column]; c.NotNull && c.Default == "" {
				return fmt.Errorf("%w: column %s.%s is required, and the hub does not send it; the node goes on once "+
					"the hub does, or the column has a default", ErrSchema, t.Name, c.Name)
			}
		}
	}
	return nil
}

// countOwnColumns records how many columns of the node's own each table has, and returns the tables
// that have gained one.
func (m migrations) countOwnColumns() (widened map[txfile.TableID]bool, err error) {
	n := m.node
	widened = map[txfile.TableID]bool{}
	counts := map[txfile.TableID]int{}
	for _, t := range n.schema.Tables {
		_, own, err := n.db.LocalTable(t)
		if err != nil {
			return nil, err
		}
		if len(own) > 0 {
			counts[t.ID] = len(own)
		}
		widened[t.ID] = len(own) > n.state.OwnColumns[t.ID]
	}
	n.state.OwnColumns = counts
	return widened, nil
}

// recordAltered records the tables that differ from those of the schema before.
func (m migrations) recordAltered(before *schema.NodeSchema) {
	n := m.node
	for _, t := range n.schema.Tables {
		old := before.Table(t.ID)
		if old == nil || n.db.SameDefinition(old, t) {
			continue
		}
		added := append([]txfile.ColumnID{}, n.state.Altered[t.ID]...)
		for _, c := range t.Columns {
			if old.ColumnByID(c.ID) < 0 {
				added = append(added, c.ID)
			}
		}
		if n.state.Altered == nil {
			n.state.Altered = map[txfile.TableID][]txfile.ColumnID{}
		}
		n.state.Altered[t.ID] = added
	}
}

// recordRebuilds updates the state for the tables that the application has rebuilt, and returns
// what was known of them.
func (m migrations) recordRebuilds(rebuilt map[txfile.TableID]bool) (rebuilds, error) {
	widened, err := m.countOwnColumns()
	if err != nil {
		return rebuilds{}, err
	}
	altered := maps.Clone(m.node.state.Altered)
	for table := range altered {
		if rebuilt[table] {
			delete(m.node.state.Altered, table)
		}
	}
	return rebuilds{rebuilt: rebuilt, widened: widened, altered: altered}, nil
}

// rebuilds has the signs of a migration that no journal shows.
type rebuilds struct {
	// rebuilt has the tables that were rebuilt, and widened the tables that have gained a column.
	rebuilt, widened map[txfile.TableID]bool
	// altered has the tables that the hub had altered before, each with its new columns.
	altered map[txfile.TableID][]txfile.ColumnID
}

// followsMigration reports whether an unlogged change came after such a migration. That is so if its
// table was rebuilt with a further column, or after the hub had altered the table. The latter
// rebuild may have filled the hub's new columns again, which is no one's edit.
func (r rebuilds) followsMigration(c txfile.Change) bool {
	added, wasAltered := r.altered[c.Table]
	isAdded := func(id txfile.ColumnID) bool { return slices.Contains(added, id) }
	refills := c.Op == txfile.Update && slices.ContainsFunc(c.Columns, isAdded)
	return r.rebuilt[c.Table] && (r.widened[c.Table] || wasAltered && !refills)
}
