package postgres

import "text/template"

// A capture function names the table's columns in its body, where the server
// tracks no dependency, and logs them as text, so that it stands in the way of
// no migration. It first tries what reads those columns in a block that catches
// errors. If a column that it only compares or hashes has gone, it logs that
// every column changed, and no hashes; if one that it logs has gone, it notes a
// lapse. The block writes nothing, and so takes none of the application's
// subtransaction ids. The function reads no log, so it adds no conflict under
// SERIALIZABLE.

// captureSource has the bodies "by statement" and "by row", for a captureParts.
var captureSource = template.Must(template.New("").Parse(sharedSource + byStatementSource + byRowSource))

// sharedSource has the steps that both kinds of function take.
//
// "attribute" believes only a role with Satchel's own rights.
//
// "read sequence" leaves its block by an error, which releases its lock on the
// sequence. It gives up rather than wait, and the position is then unknown. That is
// slow. So where the sequence moved during the session's last INSERT, as "note drawing"
// records, the next reads it under the lock that it is about to take by drawing.
//
// "before statement" keeps the position at which an INSERT found the sequence, and
// "recall sequence" makes that satchel_drawn[1]. The keys between it and the
// position afterwards are the ones that the statement drew.
//
// "truncate" notes a lapse where its snapshot may not show every row that goes.
const sharedSource = `
{{define "declare"}}#variable_conflict use_column
DECLARE
	satchel_writer bigint := 0;
	satchel_stamp bigint;
	satchel_triggered boolean;
	satchel_seq bigint;
	satchel_file oid;
	satchel_drawn bigint[];
	satchel_at bigint;
	satchel_ignored text;
{{- end}}

{{define "attribute"}}
	satchel_seq := nextval({{.LogSequence}});
	IF current_setting('` + writerSetting + `', true) <> '' THEN
		IF pg_has_role(session_user, current_user, 'MEMBER') THEN
			satchel_writer := current_setting('` + writerSetting + `')::bigint;
			satchel_stamp := nullif(current_setting('` + stampSetting + `', true), '')::bigint;
			satchel_triggered := satchel_writer <> 0 AND (pg_trigger_depth() > 1
				OR strpos(current_setting('` + ruledSetting + `', true), ' ' || TG_RELID::text || ' ') > 0);
		END IF;
	END IF;
{{- end}}

{{define "read sequence"}}{{if .Sequence}}
	IF TG_OP = 'INSERT' AND current_setting({{.DrawingSetting}}, true) = 'true' THEN
		BEGIN
			satchel_at := pg_sequence_last_value({{.SequenceID}});
			satchel_file := pg_relation_filenode({{.SequenceID}});
		EXCEPTION WHEN OTHERS THEN NULL;
		END;
	END IF;
	IF satchel_at IS NULL THEN
		BEGIN
			satchel_ignored := set_config('lock_timeout', '1', true);
			SELECT pg_relation_filenode(s.tableoid), s.last_value - (NOT s.is_called)::int
			INTO satchel_file, satchel_at FROM {{.Sequence}} s;
			RAISE SQLSTATE 'SA001';
		EXCEPTION WHEN OTHERS THEN NULL;
		END;
	END IF;
{{- end}}{{end}}

{{define "note drawing"}}{{if .Sequence}}
	IF TG_OP = 'INSERT' AND satchel_writer = 0
		AND (satchel_at <> satchel_drawn[1])::text IS DISTINCT FROM current_setting({{.DrawingSetting}}, true) THEN
		satchel_ignored := set_config({{.DrawingSetting}}, (satchel_at <> satchel_drawn[1])::text, false);
	END IF;
{{- end}}{{end}}

{{define "before statement"}}{{if .Sequence}}
	IF TG_WHEN = 'BEFORE' AND TG_OP = 'INSERT' THEN
		{{- template "read sequence" .}}
		satchel_ignored := set_config({{.DrawnSetting}} || pg_trigger_depth()::text, ARRAY[satchel_at]::text, true);
		RETURN NULL;
	END IF;
{{- end}}{{end}}

{{define "recall sequence"}}{{if .Sequence}}
	satchel_drawn := nullif(current_setting({{.DrawnSetting}} || pg_trigger_depth()::text, true), '')::bigint[];
{{- end}}{{end}}

{{define "truncate"}}
	BEGIN
		EXECUTE {{.TruncateHashed}} || TG_RELID::regclass::text || ' old'
		USING satchel_seq, satchel_writer, satchel_stamp, satchel_file, satchel_at;
	EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
		BEGIN
			EXECUTE {{.TruncateUnhashed}} || TG_RELID::regclass::text || ' old'
			USING satchel_seq, satchel_writer, satchel_stamp, satchel_file, satchel_at;
		EXCEPTION WHEN syntax_error_or_access_rule_violation THEN {{.Lapse}}
		END;
	END;
	IF current_setting('transaction_isolation') <> 'read committed' THEN {{.Lapse}}
	END IF;
{{- end}}`

// byStatementSource pairs an UPDATE's old rows with its new by their places in
// the transition tables, which the server fills in step. It does so by a full
// join, which no cached plan can turn into a nested loop, and in which a pair
// with two keys falls apart into a Delete and an Insert.
const byStatementSource = `
{{define "log updates"}}
	INSERT INTO {{.Log}} (seq, writer, stamp, triggered, op, move, changed, listed, hashes, {{.Logged}})
	SELECT satchel_seq, satchel_writer, satchel_stamp, satchel_triggered, entry.* FROM (
		SELECT CASE WHEN old.satchel_place IS NULL THEN {{.Insert}}
				WHEN new.satchel_place IS NULL THEN {{.Delete}} ELSE {{.Update}} END AS op,
			CASE WHEN old.satchel_place IS NULL THEN new.satchel_place
				WHEN new.satchel_place IS NULL THEN old.satchel_place END,
			{{.Mask}} AS changed, {{.Listed}}, CASE WHEN new.satchel_place IS NULL THEN {{.Hashes}} END,
			{{.EitherValues}}
		FROM (SELECT row_number() OVER (ROWS CURRENT ROW) AS satchel_place, * FROM satchel_old) old
		FULL JOIN (SELECT row_number() OVER (ROWS CURRENT ROW) AS satchel_place, * FROM satchel_new) new
		ON old.satchel_place = new.satchel_place AND {{.SameKey}} OFFSET 0
	) entry WHERE entry.op <> {{.Update}} OR entry.changed <> 0;
{{- end}}

{{define "log deletes"}}
	INSERT INTO {{.Log}} (seq, op, writer, stamp, sequence_file, sequence_at, hashes, {{.Logged}})
	SELECT satchel_seq, {{.Delete}}, satchel_writer, satchel_stamp, satchel_file, satchel_at, ` +
	`{{.Hashes}}, {{.OldValues}}
	FROM satchel_old old;
{{- end}}

{{define "by statement"}}{{template "declare" .}}
BEGIN
	IF TG_LEVEL = 'ROW' THEN {{.Lapse}} END IF;
	{{- template "before statement" .}}
	{{- template "attribute" .}}
	IF TG_OP = 'UPDATE' THEN
		BEGIN
			PERFORM FROM satchel_old old, satchel_new new
			WHERE false AND {{.SameKey}} AND ROW({{.OldValues}}, {{.Mask}}, {{.Hashes}}) IS NULL;
		EXCEPTION WHEN OTHERS THEN
			BEGIN
				PERFORM FROM satchel_old old, satchel_new new
				WHERE false AND {{.SameKey}} AND ROW({{.OldValues}}) IS NULL;
			EXCEPTION WHEN OTHERS THEN {{.Lapse}}
			END;
			{{- template "log updates" .LoggedOnly}}
			RETURN NULL;
		END;
		{{- template "log updates" .}}
		RETURN NULL;
	END IF;
	{{- template "read sequence" .}}
	IF TG_OP = 'INSERT' THEN
		{{- template "recall sequence" .}}
		{{- template "note drawing" .}}
		BEGIN
			PERFORM FROM satchel_new new WHERE false AND ROW({{.NewKey}}, {{.Chosen}}, {{.Reached}}) IS NULL;
		EXCEPTION WHEN OTHERS THEN {{.Lapse}}
		END;
		INSERT INTO {{.Log}} (seq, op, writer, stamp, triggered, chosen, sequence_file, sequence_at, {{.Key}})
		SELECT satchel_seq, {{.Insert}}, satchel_writer, satchel_stamp, satchel_triggered,
			{{.Chosen}}, satchel_file, {{.Reached}}, {{.NewKey}}
		FROM satchel_new new;
	ELSIF TG_OP = 'DELETE' THEN
		BEGIN
			PERFORM FROM satchel_old old WHERE false AND ROW({{.OldValues}}, {{.Hashes}}) IS NULL;
		EXCEPTION WHEN OTHERS THEN
			BEGIN
				PERFORM FROM satchel_old old WHERE false AND ROW({{.OldValues}}) IS NULL;
			EXCEPTION WHEN OTHERS THEN {{.Lapse}}
			END;
			{{- template "log deletes" .LoggedOnly}}
			RETURN NULL;
		END;
		{{- template "log deletes" .}}
	ELSE
		{{- template "truncate" .}}
	END IF;
	RETURN NULL;
END{{end}}`

// byRowSource also logs the versions of the row, by which sortByVersions sorts the entries.
//
// Only a statement's first row reads the sequence, and adds to satchel_drawn what it found.
//
// The server reports a row that an UPDATE moves to another partition as deleted,
// and straight afterwards as inserted. So UpdatingSetting has a letter for each
// UPDATE of the table that is under way, and meanwhile such a Delete leaves its
// number in LeftSetting for the Insert.
const byRowSource = `
{{define "by row"}}{{template "declare" .}}
	satchel_changed bigint := {{.LoggedOnly.Mask}};
	satchel_listed int[];
	satchel_hashes bigint[];
	satchel_move bigint;
	satchel_command bigint;
	satchel_chosen boolean;
	satchel_old text[];
	satchel_new text[];
	satchel_was text;
	satchel_is text;
BEGIN
	{{- template "before statement" .}}
	{{- if .Partitioned}}
	IF TG_LEVEL = 'STATEMENT' AND TG_OP = 'UPDATE' THEN
		satchel_ignored := set_config({{.UpdatingSetting}}, CASE TG_WHEN
			WHEN 'BEFORE' THEN concat(current_setting({{.UpdatingSetting}}, true), 'u')
			ELSE substr(current_setting({{.UpdatingSetting}}, true), 2) END, true);
		RETURN NULL;
	END IF;
	{{- end}}
	{{- template "attribute" .}}
	{{- if .Sequence}}
	IF TG_OP <> 'UPDATE' THEN
		{{- template "recall sequence" .}}
		satchel_command := CASE TG_OP WHEN 'INSERT' THEN new.cmin::text::bigint ELSE -1 - old.cmax::text::bigint END;
		IF satchel_drawn[2] = satchel_command THEN
			satchel_file := satchel_drawn[3]::oid;
			satchel_at := satchel_drawn[4];
		ELSE
			{{- template "read sequence" .}}
			{{- template "note drawing" .}}
			satchel_ignored := set_config({{.DrawnSetting}} || pg_trigger_depth()::text,
				ARRAY[satchel_drawn[1], satchel_command, satchel_file::bigint, satchel_at]::text, true);
		END IF;
	END IF;
	{{- end}}
	IF TG_OP = 'TRUNCATE' THEN
		{{- template "truncate" .}}
		RETURN NULL;
	END IF;
	BEGIN
		IF TG_OP <> 'INSERT' THEN
			satchel_old := ARRAY[{{.OldValues}}];
			satchel_was := TG_RELID::text || old.ctid::text;
		END IF;
		IF TG_OP <> 'DELETE' THEN
			satchel_new := ARRAY[{{.NewKey}}];
			satchel_is := TG_RELID::text || new.ctid::text;
		END IF;
		{{- if .Sequence}}
		IF TG_OP = 'INSERT' THEN
			satchel_chosen := {{.Chosen}};
			satchel_at := {{.Reached}};
		END IF;
		{{- end}}
	EXCEPTION WHEN OTHERS THEN {{.Lapse}}
	END;
	IF satchel_old[1:{{.KeyLength}}] = satchel_new THEN
		BEGIN
			satchel_changed := {{.Mask}};
			{{- if .Wide}}
			satchel_listed := {{.Listed}};
			{{- end}}
		EXCEPTION WHEN OTHERS THEN NULL;
		END;
		INSERT INTO {{.Log}} (seq, op, writer, stamp, changed, listed, xact, was, became, {{.Logged}})
		VALUES (satchel_seq, {{.Update}}, satchel_writer, satchel_stamp, satchel_changed, satchel_listed,
			txid_current(), satchel_was, satchel_is, {{.OldElements}});
		RETURN NULL;
	END IF;
	IF TG_OP = 'UPDATE' THEN
		satchel_move := satchel_seq;
	{{- if .Partitioned}}
	ELSIF current_setting({{.UpdatingSetting}}, true) <> '' THEN
		satchel_move := CASE TG_OP WHEN 'DELETE' THEN satchel_seq
			ELSE nullif(current_setting({{.LeftSetting}} || pg_trigger_depth()::text, true), '')::bigint END;
		satchel_ignored := set_config({{.LeftSetting}} || pg_trigger_depth()::text,
			CASE TG_OP WHEN 'DELETE' THEN satchel_seq::text ELSE '' END, true);
	{{- end}}
	END IF;
	IF TG_OP <> 'INSERT' THEN
		BEGIN
			satchel_hashes := {{.Hashes}};
		EXCEPTION WHEN OTHERS THEN NULL;
		END;
		INSERT INTO {{.Log}} (seq, op, writer, stamp, move, sequence_file, sequence_at, hashes, xact, was, {{.Logged}})
		VALUES (satchel_seq, {{.Delete}}, satchel_writer, satchel_stamp, satchel_move, satchel_file, satchel_at,
			satchel_hashes, txid_current(), satchel_was, {{.OldElements}});
	END IF;
	IF TG_OP <> 'DELETE' THEN
		INSERT INTO {{.Log}} (seq, op, writer, stamp, move, triggered, chosen, sequence_file, sequence_at,
			xact, became, {{.Key}})
		VALUES (satchel_seq, {{.Insert}}, satchel_writer, satchel_stamp, satchel_move, satchel_triggered,
			satchel_chosen, satchel_file, satchel_at, txid_current(), satchel_is, {{.NewElements}});
	END IF;
	RETURN NULL;
END{{end}}`
