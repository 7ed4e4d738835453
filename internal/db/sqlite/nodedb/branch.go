package nodedb

import (
	"encoding/json"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Half is the node half of a branch, on a connection of the hub half's. It implements engine.Branch.
type Half struct{ d *DB }

var _ engine.Branch = Half{}

// NewHalf returns the node half that a connection sees. The connection must be in a transaction.
func NewHalf(conn *sqlite.Conn) Half {
	return Half{&DB{conn: conn, described: map[string]description{}}}
}

// exec runs a statement, unless a trigger has rolled the transaction back. The statement would then commit by itself.
func (h Half) exec(sql string, args ...any) error {
	if !h.d.conn.InTransaction() {
		return engine.ErrRolledBack
	}
	return h.d.exec(sql, args...)
}

// ExcuseSchemaChanges records that the changes of the schema since a version have hidden no write from capture.
func (h Half) ExcuseSchemaChanges(since int64) error {
	version, err := h.d.SchemaVersion()
	if err != nil || version == since {
		return err
	}
	const sql = "UPDATE satchel_captured SET schema_version = ?, catalog = " + catalogMark + " WHERE schema_version = ?"
	return h.exec(sql, version, since)
}

// Chain implements engine.Branch.
func (h Half) Chain() (string, error) {
	row, err := h.d.conn.Row("SELECT json_extract(data, '$.Address', '$.Epoch') FROM satchel_node WHERE name = 'state'")
	if err != nil || row == nil {
		return "", err
	}
	return text(row[0]), nil
}

// CycleAbove implements engine.Branch.
func (h Half) CycleAbove() (txfile.Cycle, error) {
	cycle, err := h.d.conn.Int("SELECT data ->> '$.Cycle.Number' FROM satchel_node WHERE name = 'state'")
	return txfile.Cycle(cycle), err
}

// TakeRelayed implements engine.Branch.
func (h Half) TakeRelayed() (list []protocol.Relayed, err error) {
	row, err := h.d.conn.Row("SELECT data FROM satchel_node WHERE name = 'relayed'")
	if err != nil || row == nil {
		return nil, err
	}
	if err := json.Unmarshal([]byte(text(row[0])), &list); err != nil {
		return nil, err
	}
	return list, h.exec("DELETE FROM satchel_node WHERE name = 'relayed'")
}

// isHubCapture reports whether the object is one of the hub half's triggers, or an index of its logs. They come and go
// at the hub half's will, and are neither the node's capture nor the application's.
func (o object) isHubCapture() bool {
	return o.kind == "trigger" && strings.HasPrefix(o.name, sqlite.HubTriggerPrefix) ||
		o.kind == "index" && strings.HasPrefix(o.table, sqlite.HubLogPrefix)
}

// renewHubTriggers makes the hub half's triggers newer than the application's again, where a sync has made those
// anew. They must fire first.
func (d *DB) renewHubTriggers() error {
	const outranked = `SELECT type, name, tbl_name, sql FROM sqlite_master
		WHERE type = 'trigger' AND name GLOB ?1 AND tbl_name COLLATE NOCASE IN (
			SELECT tbl_name FROM sqlite_master WHERE type = 'trigger' GROUP BY tbl_name COLLATE NOCASE
			HAVING max(rowid) FILTER (WHERE name NOT GLOB 'satchel_*') > min(rowid) FILTER (WHERE name GLOB ?1))
		ORDER BY rowid`
	var triggers []object
	err := d.conn.Query(outranked, func(row []any) error {
		triggers = append(triggers, objectOf(row))
		return nil
	}, sqlite.HubTriggerPrefix+"*")
	if err != nil {
		return err
	}
	if err := d.dropAll(triggers); err != nil {
		return err
	}
	return d.createAll(triggers)
}
