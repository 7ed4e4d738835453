-- A table, with its log and triggers as release 1 installed them. Never write this file anew.
CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT UNIQUE, w);
CREATE TABLE satchel_installed (owner TEXT PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE satchel_writer (id INTEGER PRIMARY KEY, node INTEGER);
CREATE TABLE satchel_watched (id INTEGER PRIMARY KEY, name TEXT, changes INTEGER);
CREATE VIEW satchel_next_id(name, id) AS
SELECT name COLLATE NOCASE, min(next) FROM satchel_blocks WHERE next < stop GROUP BY name COLLATE NOCASE;
CREATE TABLE satchel_log_1 (id INTEGER PRIMARY KEY, op, writer, mask, c0 INTEGER COLLATE BINARY);
CREATE TRIGGER satchel_hub_log_1_displace BEFORE INSERT ON "t" BEGIN
  INSERT INTO satchel_log_1 (op, writer, mask, c0) SELECT 3, (SELECT node FROM satchel_writer), NULL, "t"."id" FROM "t" WHERE "t"."id" COLLATE BINARY = new."id";
  INSERT INTO satchel_log_1 (op, writer, mask, c0) SELECT 3, (SELECT node FROM satchel_writer), NULL, "t"."id" FROM "t" WHERE "t"."v" COLLATE BINARY = new."v";
END;
CREATE TRIGGER satchel_hub_log_1_insert AFTER INSERT ON "t" BEGIN
  INSERT INTO satchel_log_1 (op, writer, mask, c0) VALUES (1, (SELECT node FROM satchel_writer), NULL, new."id");
  UPDATE satchel_blocks SET next = new."id" + 1 WHERE tbl = 1 AND new."id" >= next AND new."id" < stop;
END;
CREATE TRIGGER satchel_hub_log_1_evict BEFORE UPDATE OF "id", "v", rowid, _rowid_, oid ON "t" BEGIN
  INSERT INTO satchel_log_1 (op, writer, mask, c0) SELECT 3, (SELECT node FROM satchel_writer), NULL, "t"."id" FROM "t" WHERE "t"."id" COLLATE BINARY = new."id" AND NOT ("t".rowid = old.rowid);
  INSERT INTO satchel_log_1 (op, writer, mask, c0) SELECT 3, (SELECT node FROM satchel_writer), NULL, "t"."id" FROM "t" WHERE "t"."v" COLLATE BINARY = new."v" AND NOT ("t".rowid = old.rowid);
END;
CREATE TRIGGER satchel_hub_log_1_update BEFORE UPDATE ON "t" WHEN ((old."id" IS NOT new."id" COLLATE BINARY) OR (old."v" IS NOT new."v" COLLATE BINARY) OR (old."w" IS NOT new."w" COLLATE BINARY OR typeof(old."w") <> typeof(new."w") OR new."w" IS 0 AND typeof(new."w") = 'real')) BEGIN
  INSERT INTO satchel_log_1 (op, writer, mask, c0) VALUES (CASE WHEN ((old."id" IS NOT new."id" COLLATE BINARY)) THEN 3 ELSE 2 END, (SELECT node FROM satchel_writer), (CASE WHEN (old."id" IS NOT new."id" COLLATE BINARY) THEN 1 ELSE 0 END | CASE WHEN (old."v" IS NOT new."v" COLLATE BINARY) THEN 2 ELSE 0 END | CASE WHEN (old."w" IS NOT new."w" COLLATE BINARY OR typeof(old."w") <> typeof(new."w") OR new."w" IS 0 AND typeof(new."w") = 'real') THEN 4 ELSE 0 END), old."id");
END;
CREATE TRIGGER satchel_hub_log_1_rekey AFTER UPDATE OF "id", rowid, _rowid_, oid ON "t" WHEN ((old."id" IS NOT new."id" COLLATE BINARY)) BEGIN
  INSERT INTO satchel_log_1 (op, writer, mask, c0) VALUES (1, (SELECT node FROM satchel_writer), NULL, new."id");
  UPDATE satchel_blocks SET next = new."id" + 1 WHERE tbl = 1 AND new."id" >= next AND new."id" < stop;
END;
CREATE TRIGGER satchel_hub_log_1_delete BEFORE DELETE ON "t" BEGIN
  INSERT INTO satchel_log_1 (op, writer, mask, c0) VALUES (3, (SELECT node FROM satchel_writer), NULL, old."id");
END;
INSERT INTO satchel_installed VALUES('log_1','{"Table":"t","Triggers":{"satchel_hub_log_1_delete":"a71789291238307ce0743aa1","satchel_hub_log_1_displace":"1953a6d644c0b99539e259cd","satchel_hub_log_1_evict":"f137fdc07c72fc16816d4238","satchel_hub_log_1_insert":"6dd0d0dd7d4590e71703610b","satchel_hub_log_1_rekey":"3180eeb9de6f88a15035b837","satchel_hub_log_1_update":"59833dd4308b6f58b1e82d31"},"Uniques":["1  ;"]}');
INSERT INTO satchel_log_1 VALUES(0,NULL,NULL,NULL,NULL);
