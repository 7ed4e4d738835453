package ledger

// revokedTable has the transactions of ended keys that have been kept as rejects.
// Their nodes never hear of that, and so go on offering them.
const revokedTable = `
CREATE TABLE satchel_revoked_txs (node BIGINT NOT NULL, key_id BIGINT NOT NULL, number BIGINT NOT NULL,
  digest BIGINT NOT NULL, PRIMARY KEY (node, key_id, number, digest)) WITHOUT ROWID;
`

func addRevokedTable(l Ledger, _ *State) error { return l.Define(revokedTable) }
