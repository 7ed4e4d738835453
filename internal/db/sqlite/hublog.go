package sqlite

import (
	"fmt"
	"time"

	"github.com/satchel/satchel/txfile"
)

// This file has what the node half of a branch must know of the hub half's capture. Package hubdb describes the rest.

const (
	// HubTriggerPrefix starts the name of each of a hub's triggers.
	HubTriggerPrefix = "satchel_hub_"
	// HubLogPrefix starts the name of a hub's log of a table. The table's id follows it.
	HubLogPrefix = "satchel_log_"
	// HubLockSuffix follows the database's path in the name of the file of a hub's lock.
	HubLockSuffix = "-satchel.lock"
	// HubLockTerm is how long that lock lasts unless it is renewed.
	HubLockTerm = 25 * time.Second
	// WriterAbove stands for engine.Above in satchel_writer, and in a hub's logs.
	WriterAbove int64 = -1
	// MarkKeyChosen marks an Insert in a hub's log as that of a new row, whatever row had its key before.
	MarkKeyChosen = 2
)

// HubLogName names a hub's log of a table.
func HubLogName(table txfile.TableID) string { return fmt.Sprint(HubLogPrefix, table) }

// HubLogColumn names a column of a hub's log by its id, so that a rename leaves the log alone.
func HubLogColumn(column txfile.ColumnID) string { return fmt.Sprint("c", column) }

// ListedColumn is one item of the text by which a hub's log lists the columns that an update changed.
func ListedColumn(column txfile.ColumnID) string { return fmt.Sprint(column, " ") }
