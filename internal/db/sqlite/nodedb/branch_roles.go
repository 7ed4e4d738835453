package nodedb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/system/disk"
)

// This file keeps the two roles of a branch apart: while the node changes its schema, and when either is uninstalled.

// branchPrefix starts the names that the hub half has in place of those that the node has taken.
const branchPrefix = "satchel_branch_"

// hasHub reports whether the database is a hub too.
func (d *DB) hasHub() (bool, error) {
	_, found, err := d.lookup("table", "satchel_writer")
	return found, err
}

// LockHub implements store.Setup.
func (d *DB) LockHub(ctx context.Context, path string) (unlock func(), err error) {
	hasHub, err := d.hasHub()
	if err != nil || !hasHub {
		return func() {}, err
	}
	displace := func(_ string, remove func() error) error { return d.Transact(ctx, "node evict", remove) }
	options := disk.LeaseOptions{Term: sqlite.HubLockTerm, Displace: displace}
	held, err := disk.TakeLease(ctx, path+sqlite.HubLockSuffix, path, options)
	if err != nil {
		return nil, fmt.Errorf("wait for the branch's cycle: %w", err)
	}
	return held.Release, nil
}

// splitByRole returns Satchel's objects in the database, oldest first: the node's, and those of any hub half.
func (d *DB) splitByRole() (nodes, hubs []object, err error) {
	hasHub, err := d.hasHub()
	if err != nil {
		return nil, nil, err
	}
	fresh, err := catalogOfNewNode()
	if err != nil {
		return nil, nil, err
	}
	const sql = "SELECT type, name, tbl_name, sql FROM main.sqlite_master WHERE sql NOT NULL ORDER BY rowid"
	err = d.conn.Query(sql, func(row []any) error {
		o := objectOf(row)
		_, isNodes := fresh.find("table", o.table)
		ofHubsTable := object{name: o.table}.isSatchels() && !isNodes
		switch {
		case !o.isSatchels():
		case hasHub && (ofHubsTable || o.isHubCapture()):
			hubs = append(hubs, o)
		default:
			nodes = append(nodes, o)
		}
		return nil
	})
	return nodes, hubs, err
}

// catalogOfNewNode returns the objects that every node has.
func catalogOfNewNode() (*catalog, error) {
	conn, err := sqlite.Memory(nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	scratch := &DB{conn: conn}
	if err := scratch.Install(); err != nil {
		return nil, err
	}
	return scratch.readCatalog()
}

// UninstallHub drops the hub half's objects, and the notices that wait for it. Calls stay, to be refused.
func (h Half) UninstallHub() error {
	_, hubs, err := h.d.splitByRole()
	if err != nil {
		return err
	}
	slices.Reverse(hubs)
	if err := h.d.dropAll(hubs); err != nil {
		return err
	}
	return h.exec("DELETE FROM satchel_below WHERE NOT is_call")
}

// leaveHubAlone gives the objects of a hub half the names that they have at any other hub. The node's must be gone.
func (d *DB) leaveHubAlone(hubs []object) (err error) {
	// Otherwise any view that does not compile for the moment stops every rename.
	if err := d.conn.Script("PRAGMA writable_schema = ON"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.conn.Script("PRAGMA writable_schema = OFF")) }()
	plain := func(sql string) string { return strings.ReplaceAll(sql, branchPrefix, "satchel_") }
	for _, o := range hubs {
		if !strings.HasPrefix(o.name, branchPrefix) {
			continue
		}
		script := "DROP " + o.kind + " " + o.name + "; " + plain(o.sql)
		if o.kind == "table" {
			script = "ALTER TABLE " + o.name + " RENAME TO " + plain(o.name)
		}
		if err := d.conn.Script(script); err != nil {
			return err
		}
	}
	return d.conn.Script(sqlite.HubNextIDView)
}
