package nodedb

import (
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
)

// captureVersion is the version of the triggers that InstallCapture installs. Those of an earlier
// version must count as covering the present ones. Their log is then cut as they wrote it, and
// they are renewed with no lapse.
//
//  1. Five triggers on each table.
//  2. Also the signals, the times, and the index that refuses incremental blob writes.
const captureVersion = 2

// InstallCapture installs the triggers and views that are missing, changed, or older
// than one of the node's own, and ends a lapse. It only reads when all is well.
func (d *DB) InstallCapture(s *schema.NodeSchema) error {
	if err := d.restoreKeyIndexes(s); err != nil {
		return err
	}
	if err := d.renewObjects(s); err != nil {
		return err
	}
	if err := d.renewHubTriggers(); err != nil {
		return err
	}
	if err := d.recordVersion(); err != nil {
		return err
	}
	return d.endLapse()
}

// restoreKeyIndexes puts back the indexes of undeclared keys, which are lost when an
// application rebuilds their tables.
func (d *DB) restoreKeyIndexes(s *schema.NodeSchema) error {
	for _, t := range s.Tables {
		if !t.KeyUndeclared {
			continue
		}
		if err := d.restoreKeyIndex(t); err != nil {
			return err
		}
	}
	return nil
}

func (d *DB) restoreKeyIndex(t *schema.Table) error {
	_, found, err := d.lookup("index", keyIndexName(t))
	if err != nil {
		return err
	}
	if found {
		return nil
	}
	if _, _, err := d.LocalTable(t); err != nil {
		return err
	}
	err = d.conn.Script(sqlite.CreateIndexes(t)[0])
	if isDataRefusal(err) {
		return schemaError("rows of table %s share a key (%s); delete or change the duplicates",
			t.Name, strings.Join(t.Names(t.Key), ", "))
	}
	return err
}

// keyIndexName names the unique index that stands in for an undeclared key.
func keyIndexName(t *schema.Table) string { return fmt.Sprintf("satchel_key_%d", t.ID) }

// renewObjects drops and creates the objects of capture that are not as s needs them.
func (d *DB) renewObjects(s *schema.NodeSchema) error {
	objects, err := d.readCatalog()
	if err != nil {
		return err
	}
	state, err := d.inspectCapture(s, objects)
	if err != nil {
		return err
	}
	if state.toDrop != nil {
		if err := d.followOwnRenames(s, objects); err != nil {
			return err
		}
	}
	if err := d.dropAll(state.toDrop); err != nil {
		return err
	}
	if err := d.prepareLog(state.logWidth); err != nil {
		return err
	}
	for _, o := range state.toCreate {
		if err := d.conn.Script(o.sql); err != nil {
			return fmt.Errorf("install capture on %s: %w", o.table, err)
		}
	}
	if state.toDrop == nil && state.toCreate == nil {
		return nil
	}
	objects, err = d.readCatalog()
	if err != nil {
		return err
	}
	return d.exec("UPDATE satchel_capture SET fingerprint = ?", fingerprint(s, objects))
}

// followOwnRenames renames the node's own columns in their saved values, where the application has
// renamed them in its tables. It must come between the Cut and the renewal of the triggers.
func (d *DB) followOwnRenames(s *schema.NodeSchema, objects *catalog) error {
	for _, t := range s.Tables {
		trigger, _ := objects.find("trigger", triggerName(t.ID, "note_delete"))
		names := renamedOwnColumns(trigger.sql)
		if len(names) == 0 {
			continue
		}
		if err := d.renameSavedColumns(t.ID, names); err != nil {
			return err
		}
	}
	return nil
}

func (d *DB) installedVersion() (int64, error) {
	return d.conn.Int("SELECT version FROM satchel_captured")
}

func (d *DB) recordVersion() error {
	version, err := d.installedVersion()
	if err != nil {
		return err
	}
	if version == captureVersion {
		return nil
	}
	return d.exec("UPDATE satchel_captured SET version = ?", captureVersion)
}

// endLapse restores the log's sentinel, and records which transactions have lost changes, so that
// neither counts as a lapse again.
func (d *DB) endLapse() error {
	sentinels, err := d.conn.Int("SELECT count(*) FROM satchel_log WHERE id = 0")
	if err != nil {
		return err
	}
	if sentinels == 0 {
		if err := d.exec(restoreSentinel); err != nil {
			return err
		}
	}
	lost, err := d.hasLostChanges()
	if err != nil {
		return err
	}
	if !lost {
		return nil
	}
	const count = "(SELECT count(*) FROM satchel_changes WHERE id > number << %[1]d AND id < (number + 1) << %[1]d)"
	kept := fmt.Sprintf(count, orderBits)
	return d.conn.Script(fmt.Sprintf(`UPDATE satchel_capture SET lapsed = 0;
		UPDATE satchel_txs SET damaged = 1, changes = %[1]s WHERE changes > %[1]s`, kept))
}

// SuspendCapture drops the triggers on t, until the next InstallCapture.
func (d *DB) SuspendCapture(t *schema.Table) error {
	for _, role := range triggerRoles {
		if err := d.exec("DROP TRIGGER IF EXISTS main." + triggerName(t.ID, role)); err != nil {
			return err
		}
	}
	return nil
}

// suspendCaptureAndGuards drops the triggers and the blob guards of all tables, until the next
// InstallCapture. They name columns, and so would keep SQLite from dropping one.
func (d *DB) suspendCaptureAndGuards(s *schema.NodeSchema) error {
	for _, t := range s.Tables {
		if err := d.SuspendCapture(t); err != nil {
			return err
		}
		if err := d.drop(object{kind: "index", name: blobGuardName(t)}); err != nil {
			return err
		}
	}
	return nil
}

// DropCapture drops Satchel's triggers and indexes on a table, whose names have its id.
func (d *DB) DropCapture(t *schema.Table) error {
	objects, err := d.conn.Rows(`SELECT type, name FROM sqlite_master
		WHERE type IN ('index', 'trigger') AND name GLOB 'satchel_*' AND tbl_name = ? COLLATE NOCASE`, t.Name)
	if err != nil {
		return err
	}
	for _, o := range objects {
		if err := d.conn.Script("DROP " + text(o[0]) + " " + sqlite.InMain(text(o[1]))); err != nil {
			return err
		}
	}
	return nil
}

// DropColumnGuards drops Satchel's triggers and indexes that would keep a migration from dropping a
// column. restore puts them back on the tables that are still as they were.
func (d *DB) DropColumnGuards(s *schema.NodeSchema) (restore func() error, err error) {
	before, err := d.readCatalog()
	if err != nil {
		return nil, err
	}
	if err := d.suspendCaptureAndGuards(s); err != nil {
		return nil, err
	}
	return func() error { return d.restoreColumnGuards(before) }, nil
}

func (d *DB) restoreColumnGuards(before *catalog) error {
	now, err := d.readCatalog()
	if err != nil {
		return err
	}
	for _, o := range before.all {
		_, exists := now.find(o.kind, o.name)
		tableBefore, _ := before.find("table", o.table)
		tableNow, _ := now.find("table", o.table)
		if exists || !o.isSatchels() || o.kind == "table" || tableBefore != tableNow {
			continue
		}
		if err := d.conn.Script(o.sql); err != nil {
			return err
		}
	}
	return nil
}
