package ledger

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// relayedTables name the transactions that branches have relayed, by origin. At a branch, they also have what the hub
// above has listed. satchel_relayed_purged keeps the highest number that has been purged of each origin.
const relayedTables = `
CREATE TABLE satchel_relayed (node TEXT NOT NULL, path TEXT NOT NULL, holder BIGINT NOT NULL, last BIGINT NOT NULL,
  cycle BIGINT NOT NULL, txs BLOB NOT NULL);
CREATE INDEX satchel_relayed_origin ON satchel_relayed (node, path, holder, last);
CREATE INDEX satchel_relayed_cycle ON satchel_relayed (cycle);
CREATE TABLE satchel_relayed_purged (node TEXT NOT NULL, path TEXT NOT NULL, holder BIGINT NOT NULL,
  last BIGINT NOT NULL, PRIMARY KEY (node, path, holder));
`

func addRelayedTables(l Ledger, _ *State) error { return l.Tx.Define(relayedTables) }

// Origin is the node that first committed some transactions, with all its restores and copies.
type Origin struct {
	// Node is the hub's own node, and Path leads on from there. It is empty if that node is the origin.
	Node, Path string
	// Holder is as in protocol.Relayed.
	Holder uint64
}

// RelayedStore holds the names of the relayed transactions that have a verdict.
type RelayedStore struct{ db engine.Ledger }

// Relayed returns the store of relayed transactions.
func (l Ledger) Relayed() RelayedStore { return RelayedStore{l.Tx} }

const ofOrigin = " WHERE node = ? AND path = ? AND holder = ?"

// Save stores the names of transactions. cycle will carry their verdicts.
func (s RelayedStore) Save(o Origin, cycle txfile.Cycle, names []protocol.TxName) error {
	if len(names) == 0 {
		return nil
	}
	last := slices.MaxFunc(names, compareTxNames).Number
	const sql = "INSERT INTO satchel_relayed (node, path, holder, last, cycle, txs) VALUES (?, ?, ?, ?, ?, ?)"
	return s.db.ExecQueued(sql, o.Node, o.Path, int64(o.Holder), last, cycle, []byte(protocol.NewTxList(names)))
}

func compareTxNames(a, b protocol.TxName) int {
	return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Digest, b.Digest))
}

// Highest returns the highest number among an origin's stored transactions, and among its purged ones.
func (s RelayedStore) Highest(o Origin) (stored, purged txfile.TxNumber, err error) {
	const sql = "SELECT coalesce((SELECT max(last) FROM satchel_relayed" + ofOrigin + "), 0), " +
		"coalesce((SELECT last FROM satchel_relayed_purged" + ofOrigin + "), 0)"
	err = s.db.Query(sql, func(row []any) error {
		stored, purged = txfile.TxNumber(row[0].(int64)), txfile.TxNumber(row[1].(int64))
		return nil
	}, o.Node, o.Path, int64(o.Holder), o.Node, o.Path, int64(o.Holder))
	return stored, purged, err
}

// From returns at least those of an origin's transactions whose number is first or higher.
func (s RelayedStore) From(o Origin, first txfile.TxNumber) (names []protocol.TxName, err error) {
	err = s.db.Query("SELECT txs FROM satchel_relayed"+ofOrigin+" AND last >= ?", func(row []any) error {
		names = append(names, protocol.TxList(row[0].([]byte)).Names()...)
		return nil
	}, o.Node, o.Path, int64(o.Holder), first)
	return names, err
}

// maxListedTxs bounds the transactions that ListFor names, so that the list fits into the header of a file.
const maxListedTxs = txfile.MaxControlDown / 16

// ListFor returns what the hub has had from the nodes below one of its nodes. The oldest transactions count as purged
// if there are too many.
func (s RelayedStore) ListFor(node string) (list []protocol.Relayed, err error) {
	const sql = `SELECT path, holder FROM satchel_relayed WHERE node = ? AND path <> ''
		UNION SELECT path, holder FROM satchel_relayed_purged WHERE node = ? AND path <> '' ORDER BY 1, 2`
	err = s.db.Query(sql, func(row []any) error {
		list = append(list, protocol.Relayed{Path: row[0].(string), Holder: uint64(row[1].(int64))})
		return nil
	}, node, node)
	if err != nil {
		return nil, err
	}
	for at := range list {
		if err := s.fill(&list[at], node, maxListedTxs/len(list)); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// fill gives an entry of ListFor its transactions, up to a limit.
func (s RelayedStore) fill(entry *protocol.Relayed, node string, limit int) (err error) {
	o := Origin{Node: node, Path: entry.Path, Holder: entry.Holder}
	_, entry.Purged, err = s.Highest(o)
	if err != nil {
		return err
	}
	names, err := s.From(o, 0)
	if err != nil {
		return err
	}
	slices.SortFunc(names, compareTxNames)
	names = slices.Compact(names)
	if excess := len(names) - limit; excess > 0 {
		entry.Purged = max(entry.Purged, names[excess-1].Number)
		names = names[excess:]
	}
	entry.Txs = protocol.NewTxList(names)
	return nil
}

// raisePurged ends a statement that inserts into satchel_relayed_purged.
const raisePurged = ` ON CONFLICT (node, path, holder) DO UPDATE SET last = excluded.last
	WHERE excluded.last > satchel_relayed_purged.last`

// Adopt stores, at a branch, what ListFor has returned at the hub above.
func (s RelayedStore) Adopt(list []protocol.Relayed, cycle txfile.Cycle) error {
	const sql = "INSERT INTO satchel_relayed_purged (node, path, holder, last) VALUES (?, ?, ?, ?)" + raisePurged
	for _, entry := range list {
		o := Origin{Holder: entry.Holder}
		o.Node, o.Path = protocol.SplitPath(entry.Path)
		if err := s.Save(o, cycle, entry.Txs.Names()); err != nil {
			return err
		}
		if err := s.db.ExecQueued(sql, o.Node, o.Path, int64(o.Holder), entry.Purged); err != nil {
			return err
		}
	}
	return nil
}

// purge drops the names from the cycles up to horizon.
func (s RelayedStore) purge(horizon txfile.Cycle) error {
	const sql = `INSERT INTO satchel_relayed_purged (node, path, holder, last)
		SELECT node, path, holder, max(last) FROM satchel_relayed WHERE cycle <= ? GROUP BY node, path, holder`
	if err := s.db.ExecQueued(sql+raisePurged, horizon); err != nil {
		return err
	}
	return s.db.ExecQueued("DELETE FROM satchel_relayed WHERE cycle <= ?", horizon)
}

// drop forgets all that has come through a node.
func (s RelayedStore) drop(node string) error {
	if err := s.db.ExecQueued("DELETE FROM satchel_relayed WHERE node = ?", node); err != nil {
		return err
	}
	return s.db.ExecQueued("DELETE FROM satchel_relayed_purged WHERE node = ?", node)
}
