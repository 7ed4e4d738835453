package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/txfile"
)

// A node is ahead while its application has run a migration that the hub's schema lacks. It then
// packs no new work and applies no cycle, until one brings a schema that has the migration too.

// ErrAhead is an ErrSchema which says that a journal or user_version shows the node to be ahead.
var ErrAhead error = aheadError{}

type aheadError struct{}

func (aheadError) Error() string        { return "the node waits for the hub to migrate too" }
func (aheadError) Is(target error) bool { return target == ErrSchema }

// awaited returns the migrations that the node has run, and that the hub should but has not, as
// far as the node's schema and some later ones show.
func (n *Node) awaited(later ...*schema.Node) ([]string, error) {
	names, err := n.awaitedInJournals(later...)
	if err != nil {
		return nil, err
	}
	version, err := n.awaitedVersion(later...)
	if version != 0 {
		names = append(names, fmt.Sprint("user_version ", version))
	}
	return names, err
}

func (n *Node) awaitedInJournals(later ...*schema.Node) ([]string, error) {
	names, err := n.db.UnreleasedMigrations(n.schema, later...)
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(n.state.OwnMigrations, name) }), err
}

// awaitedVersion returns the node's user_version if that is above the hub's, and else 0. The number
// stands for a journal, unless the hub has none, or the node has counted further for itself.
func (n *Node) awaitedVersion(later ...*schema.Node) (int64, error) {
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

// checkJournals returns ErrAhead if any migration is awaited.
func (n *Node) checkJournals(later ...*schema.Node) error {
	names, err := n.awaited(later...)
	if err != nil || len(names) == 0 {
		return err
	}
	return fmt.Errorf("%w (%s), and keeps its new work until then; if the hub is never to run that, "+
		"say so with `satchel migrate DB --own`", ErrAhead, strings.Join(names, ", "))
}

// noteOwnMigrations has the node await none that it has run so far.
func (n *Node) noteOwnMigrations() error {
	return steps.Run(n.noteOwnInJournals, n.noteOwnVersion)
}

func (n *Node) noteOwnInJournals() error {
	names, err := n.awaitedInJournals()
	n.state.OwnMigrations = append(n.state.OwnMigrations, names...)
	return err
}

func (n *Node) noteOwnVersion() error {
	version, err := n.awaitedVersion()
	n.state.OwnVersion = max(n.state.OwnVersion, version)
	return err
}

// noteFirstJournals is noteOwnMigrations if the node's schema has a journal or a user_version that
// the one before lacked. An adopted database, say, may have a history of its own.
func (n *Node) noteFirstJournals(before *schema.Node) error {
	if before.Marks.UserVersion <= 0 {
		if err := n.noteOwnVersion(); err != nil {
			return err
		}
	}
	isFirst := func(l schema.Local) bool { return l.Journal != nil && before.LocalByID(l.Table.ID) == nil }
	if !slices.ContainsFunc(n.schema.Local, isFirst) {
		return nil
	}
	return n.noteOwnInJournals()
}

// KeepMigrations says that the hub is never to run those that the node has.
func (n *Node) KeepMigrations(ctx context.Context) error {
	return n.update(ctx, "node own migrations", n.noteOwnMigrations)
}

// Migrate runs the application's migration tool with capture out of its way. It is called under Lock.
func (n *Node) Migrate(ctx context.Context, tool func() error) error {
	if _, err := n.PreComms(ctx); err != nil && !errors.Is(err, ErrSchema) {
		return err
	}
	var guard func() error
	unguard := func() (err error) {
		guard, err = n.db.DropColumnGuards(n.schema)
		return err
	}
	if err := n.update(ctx, "node unguard", unguard); err != nil {
		return err
	}
	failed := tool()
	err := n.update(context.WithoutCancel(ctx), "node guard", guard)
	if err == nil && failed == nil {
		err = n.update(ctx, "node mark", n.lookUnlessAhead)
	}
	return errors.Join(failed, err)
}

// lookUnlessAhead is look for work that can stay in the log.
func (n *Node) lookUnlessAhead() error {
	if err := n.checkFit(); errors.Is(err, ErrSchema) {
		return nil
	}
	return n.look()
}

// checkFit returns an ErrSchema if the node is ahead, or its tables do not fit for another reason. It only reads.
func (n *Node) checkFit() error {
	_, err := n.checkCapture()
	return err
}

// checkCapture is checkFit, and reports whether capture has lapsed.
func (n *Node) checkCapture() (lapsed bool, err error) {
	if err := n.checkJournals(); err != nil {
		return false, err
	}
	lapsed, err = n.db.CheckCapture(n.schema)
	if !lapsed {
		return false, err
	}
	return true, n.checkRequiredColumns()
}

// checkRequiredColumns fails if a table has been given a column without which it takes no row of the hub's.
func (n *Node) checkRequiredColumns() error {
	for _, t := range n.schema.Tables {
		local, own, err := n.db.LocalTable(t)
		if err != nil {
			return err
		}
		for _, column := range own {
			if c := local.Columns[column]; c.NotNull && c.Default == "" && len(own) > n.state.OwnColumns[t.ID] {
				return fmt.Errorf("%w: column %s.%s is required, and the hub does not send it; the node goes on once "+
					"the hub does, or the column has a default", ErrSchema, t.Name, c.Name)
			}
		}
	}
	return nil
}

// countOwnColumns records how many each table has, and returns the tables that have gained one.
func (n *Node) countOwnColumns() (widened map[txfile.TableID]bool, err error) {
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

// noteAltered records the tables that differ from those of the schema before.
func (n *Node) noteAltered(before *schema.Node) {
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

// migrationTest returns the test of whether an unlogged change followed a migration that no journal
// shows. That is so if its table was rebuilt with a further column, or after the hub had altered
// it. The latter rebuild may have filled the hub's new columns again, which is no one's edit.
func (n *Node) migrationTest(rebuilt map[txfile.TableID]bool) (func(txfile.Change) bool, error) {
	widened, err := n.countOwnColumns()
	altered := maps.Clone(n.state.Altered)
	maps.DeleteFunc(n.state.Altered, func(table txfile.TableID, _ []txfile.ColumnID) bool { return rebuilt[table] })
	return func(c txfile.Change) bool {
		added, follows := altered[c.Table]
		refills := c.Op == txfile.Update &&
			slices.ContainsFunc(c.Columns, func(id txfile.ColumnID) bool { return slices.Contains(added, id) })
		return rebuilt[c.Table] && (widened[c.Table] || follows && !refills)
	}, err
}
