package store

import (
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// Keys holds the blocks of keys that the hub has leased to the node, and has the database choose
// new rows' keys from them. A table's blocks are told apart by their Stop.
type Keys interface {
	// Blocks returns each table's blocks, lowest first.
	Blocks() (map[txfile.TableID][]sequence.Block, error)
	// AddBlock adds a block, unless the table has it.
	AddBlock(t *schema.Table, b sequence.Block) error
	// UpdateBlock stores a block's Next, and its table's present name. It writes only what differs.
	UpdateBlock(t *schema.Table, b sequence.Block) error
	// DropBlock drops one block.
	DropBlock(table txfile.TableID, b sequence.Block) error
	// DropBlocks drops all blocks of a table.
	DropBlocks(table txfile.TableID) error
	// DropBlocksBelow drops a table's blocks that end below a key, and returns how many keys they had left.
	DropBlocksBelow(table txfile.TableID, below int64) (unused int64, err error)
	// DropAllBlocks drops the blocks of all tables.
	DropAllBlocks() error
	// KeepHighestKeys leaves each table only the upper half of its highest block.
	KeepHighestKeys() error
	// SkipKeys passes count keys in each block of a table.
	SkipKeys(table txfile.TableID, count int64) error
	// TakeKey takes the next key of a table's highest block, if that has one left.
	TakeKey(table txfile.TableID) (key int64, found bool, err error)

	// ChoosesKeys returns the tables whose last insert left its key to the database.
	ChoosesKeys() (map[txfile.TableID]bool, error)
	// DeclareCounters readies the leased tables for PointCounters. SetVerified must follow.
	DeclareCounters(s *schema.NodeSchema) error
	// PointCounters has the database choose these keys next, in the tables that hold none so high.
	// It writes nothing when all is well.
	PointCounters(s *schema.NodeSchema, next map[txfile.TableID]int64) error
	// PassCounter keeps the database from choosing a table's keys below stop.
	PassCounter(t *schema.Table, stop int64) error
}
