package node

import (
	"time"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// state is the node's identity, and how far the node has got. It is stored as JSON.
type state struct {
	// Format is the version of the node's own tables.
	Format int `json:"Format"`

	// HubFormat is the highest version of any file that the node has had from the hub.
	HubFormat int `json:"HubFormat,omitempty"`
	// Announced is the release of Satchel that the hub has on record for the node.
	Announced string `json:"Announced,omitempty"`
	// Epoch is the latest epoch of the hub that the node has had a file of.
	Epoch protocol.Epoch `json:"Epoch,omitzero"`
	// EndedKeysAt is when EndedKeys last changed. It is cleared after endedKeysPeriod.
	EndedKeysAt time.Time `json:"EndedHeard,omitzero"`

	// URLs are the addresses that the hub has last named.
	URLs []string `json:"URLs,omitempty"`
	// FormerURLs has the addresses that the hub no longer names, until one of URLs has answered.
	FormerURLs []string `json:"Former,omitempty"`
	// KnownSpeed is the speed of the line that the hub has on record.
	KnownSpeed int64 `json:"KnownSpeed,omitempty"`
	// Restriction is why the hub last refused the node, if it did.
	Restriction comms.Restriction `json:"Barred,omitempty"`
	// NextExpiry names the copies in satchel_overwritten that expire next.
	NextExpiry expiryMark `json:"Aging,omitzero"`
	// RekeySecret lets a change of key that was cut off be run again.
	RekeySecret []byte `json:"Rekeying,omitempty"`

	// Address is the address of the files that the node sends.
	Address txfile.Address `json:"Address"`
	// Key seals the node's files, both ways. It is nil until a join is granted.
	Key []byte `json:"Key"`
	// Via is a URL or a mailbox folder that the node was given, beside the hub's own URLs.
	Via string `json:"Via"`
	// Retain is the hub's setting of that name.
	Retain time.Duration `json:"Retain"`
	// Schema is the version of the node's schema, or 0 before its first fill.
	Schema uint32 `json:"Schema"`
	// Hold is the highest schema version that the application takes, or 0 for any.
	Hold uint32 `json:"Hold,omitempty"`

	// Cycle is the last cycle that the node has applied.
	Cycle txfile.Position `json:"Cycle"`
	// LastFile is the last file that the node has packed.
	LastFile txfile.Position `json:"Last"`
	// LastHeader sums up what LastFile tells the hub beside its transactions.
	LastHeader string `json:"Said,omitempty"`
	// Acked is the number of the last file that the hub has.
	Acked uint64 `json:"Acked"`
	// Packed is the last transaction that is in a file.
	Packed txfile.TxNumber `json:"Packed"`
	// Verdicts is the last transaction that has its verdict.
	Verdicts txfile.TxNumber `json:"Verdicts"`
	// OutSets has the sets of transactions that the node has reported to be out of its tables, oldest first.
	OutSets []outSet `json:"Outs,omitempty"`
	// Invalidated lists the pending transactions that use a row which the hub has since
	// removed. They stay out of the tables, since the key may go to another row.
	Invalidated []txfile.TxNumber `json:"Stranded,omitempty"`

	// Keys has the node's use of leased keys, by table.
	Keys map[txfile.TableID]*sequence.Usage `json:"Keys,omitempty"`

	// Restored is set until a restored hub has been told which keys it leased.
	Restored bool `json:"Restored,omitempty"`
	// EndedKeys is the hub's last list of the keys that it has ended. The node keeps it for a restore of the hub.
	EndedKeys []byte `json:"Ended,omitempty"`
	// LostAt is the node's last cycle from a past that the hub has lost. It is set from the hub's
	// notice of a restore until the refresh.
	LostAt txfile.Cycle `json:"LostAt,omitempty"`
	// LostEpoch is the epoch of LostAt.
	LostEpoch protocol.Epoch `json:"LostEpoch,omitzero"`

	// Forked is set from a fork until the refresh.
	Forked bool `json:"Forked,omitempty"`
	// Declined is a refresh that left out rows which the node lacks. It is set until another refresh is applied.
	Declined txfile.Position `json:"Declined,omitzero"`

	// Refused describes the hub's changes that are set aside.
	Refused *protocol.Refused `json:"Refused,omitempty"`
	// Discarded counts the rows that were set aside, and whose changes an operator has discarded.
	Discarded int `json:"Forsaken,omitempty"`

	// Lapsed is set while the node waits for its rows to be compared with the hub's.
	Lapsed bool `json:"Lapsed,omitempty"`
	// DigestsCompared is set once the node has told the hub in which buckets their rows differ.
	DigestsCompared bool `json:"Surveyed,omitempty"`
	// LapsedTables has the tables that a lapse concerns while there are no checksums, or
	// none if it may concern any.
	LapsedTables []txfile.TableID `json:"Suspects,omitempty"`

	// OwnMigrations names the migrations in the node's journals that the hub is not expected to run.
	OwnMigrations []string `json:"OwnMigrations,omitempty"`
	// OwnColumns counts the node's own columns by table, as of its last search for unlogged writes.
	OwnColumns map[txfile.TableID]int `json:"OwnColumns,omitempty"`
	// OwnVersion is a user_version above the hub's that the hub is not expected to reach.
	OwnVersion int64 `json:"OwnVersion,omitempty"`
	// Altered has the tables that the hub has altered, and the application has not rebuilt since,
	// each with its new columns.
	Altered map[txfile.TableID][]txfile.ColumnID `json:"Altered,omitempty"`
	// LastMigratedTx is the last transaction with unlogged work after a migration. Such work is redone.
	LastMigratedTx txfile.TxNumber `json:"Migrated,omitempty"`

	// Adopt is set until the first fill of a database that has rows of its own.
	Adopt bool `json:"Adopt,omitempty"`
	// JoinSecret lets a join that was cut off be run again.
	JoinSecret []byte `json:"Joiner,omitempty"`
	// LastSync is the time of the last sync that brought a download. lastCall has the latest of any.
	LastSync time.Time `json:"LastSync,omitzero"`
}

// outSet says that Txs were out of the tables when the transactions after After were written.
type outSet struct {
	After txfile.TxNumber   `json:"After"`
	Txs   []txfile.TxNumber `json:"Txs"`
}

func (s *state) key() txfile.Key { return txfile.Key(s.Key) }

// cycle returns the number of the last cycle that the node has applied.
func (s *state) cycle() txfile.Cycle { return s.Cycle.Cycle() }

func (s *state) hasVerdict(tx txfile.TxNumber) bool { return tx <= s.Verdicts }

// learnVersions records the format, the epoch and the release that a file from the hub names.
func (s *state) learnVersions(header txfile.Header, control *protocol.Down) {
	s.HubFormat = max(s.HubFormat, header.Version)
	s.Epoch = s.Epoch.Later(control.Epoch)
	// A refresh always says what the hub has on record, which after a restore may be nothing.
	if control.Release != "" || control.Refresh {
		s.Announced = control.Release
	}
}

// unannouncedRelease returns the node's release of Satchel, or "" if the hub has that on record.
func (s *state) unannouncedRelease() string {
	if s.Announced == protocol.Release() {
		return ""
	}
	return protocol.Release()
}
