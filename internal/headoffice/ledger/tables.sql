CREATE TABLE satchel_meta (name TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE satchel_counters (name TEXT PRIMARY KEY, n BIGINT NOT NULL);
CREATE TABLE satchel_nodes (id BIGINT PRIMARY KEY, name TEXT NOT NULL UNIQUE, state TEXT NOT NULL, data TEXT NOT NULL);
CREATE TABLE satchel_params (node TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (node, name, value));
CREATE TABLE satchel_incarnations (node BIGINT NOT NULL, id BIGINT NOT NULL, due BIGINT NOT NULL, data TEXT NOT NULL, PRIMARY KEY (node, id));
CREATE INDEX satchel_incarnations_due ON satchel_incarnations (due) WHERE due = 1;
CREATE TABLE satchel_digests (node BIGINT NOT NULL, incarnation BIGINT NOT NULL, last BIGINT NOT NULL, cycle BIGINT NOT NULL,
  digests BLOB NOT NULL, PRIMARY KEY (node, incarnation, last));
CREATE INDEX satchel_digests_cycle ON satchel_digests (cycle);
CREATE TABLE satchel_cycles (number BIGINT PRIMARY KEY, at BIGINT NOT NULL, data TEXT NOT NULL);
CREATE INDEX satchel_cycles_at ON satchel_cycles (at);
CREATE TABLE satchel_pairs (list TEXT NOT NULL, value BLOB NOT NULL, nodes BLOB NOT NULL, PRIMARY KEY (list, value)) WITHOUT ROWID;
CREATE TABLE satchel_past_pairs (cycle BIGINT NOT NULL, list TEXT NOT NULL, value BLOB NOT NULL, nodes BLOB NOT NULL,
  PRIMARY KEY (cycle, list, value)) WITHOUT ROWID;
CREATE TABLE satchel_losses (subject TEXT NOT NULL, key BLOB NOT NULL, cycle BIGINT NOT NULL, rights BIGINT NOT NULL, nodes BLOB NOT NULL);
CREATE INDEX satchel_losses_key ON satchel_losses (subject, key);
CREATE INDEX satchel_losses_cycle ON satchel_losses (cycle);
CREATE TABLE satchel_files (node BIGINT NOT NULL, incarnation BIGINT NOT NULL, cycle BIGINT NOT NULL, id BIGINT NOT NULL,
  name TEXT NOT NULL, notice BIGINT NOT NULL, delivered BIGINT NOT NULL, content BLOB NOT NULL, PRIMARY KEY (node, incarnation, cycle));
CREATE INDEX satchel_files_waiting ON satchel_files (delivered) WHERE delivered = 0;
CREATE INDEX satchel_files_cycle ON satchel_files (cycle);
CREATE TABLE satchel_segments (name TEXT NOT NULL, part BIGINT NOT NULL, content BLOB NOT NULL, PRIMARY KEY (name, part));
CREATE TABLE satchel_segment_uses (file TEXT NOT NULL, segment TEXT NOT NULL, PRIMARY KEY (file, segment)) WITHOUT ROWID;
CREATE INDEX satchel_segment_uses_segment ON satchel_segment_uses (segment);
CREATE TABLE satchel_litter (name TEXT NOT NULL);
CREATE TABLE satchel_notices (node BIGINT NOT NULL, id BIGINT NOT NULL, cycle BIGINT NOT NULL, data TEXT NOT NULL, PRIMARY KEY (node, id));
CREATE TABLE satchel_rejects (id BIGINT PRIMARY KEY, node TEXT NOT NULL, state TEXT NOT NULL, kind TEXT NOT NULL,
  created BIGINT NOT NULL, cycle BIGINT NOT NULL, data TEXT NOT NULL);
CREATE INDEX satchel_rejects_node ON satchel_rejects (node, cycle);
CREATE INDEX satchel_rejects_state ON satchel_rejects (state);
CREATE TABLE satchel_reject_parts (reject BIGINT NOT NULL, part BIGINT NOT NULL, content BLOB NOT NULL, PRIMARY KEY (reject, part));
CREATE TABLE satchel_new_keys (node BIGINT NOT NULL, cycle BIGINT NOT NULL, data TEXT NOT NULL);
CREATE INDEX satchel_new_keys_node ON satchel_new_keys (node, cycle);
CREATE TABLE satchel_conflicts (at BIGINT NOT NULL, node TEXT NOT NULL, rule TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX satchel_conflicts_at ON satchel_conflicts (at);
CREATE TABLE satchel_requests (id BIGSERIAL PRIMARY KEY, node TEXT NOT NULL, name TEXT NOT NULL, args TEXT,
  state TEXT NOT NULL DEFAULT 'pending', result TEXT, call BIGINT);
CREATE INDEX satchel_requests_call ON satchel_requests (call);
