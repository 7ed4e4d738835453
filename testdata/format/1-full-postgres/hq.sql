SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA books;
CREATE TYPE public.band AS ENUM (
    'low',
    'high'
);
CREATE FUNCTION public.satchel_capture_1() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$#variable_conflict use_column
DECLARE
	satchel_writer bigint := CASE WHEN current_setting('satchel.writer', true) ~ '^[0-9]{1,18}$' AND pg_has_role(session_user, current_user, 'MEMBER')
		THEN current_setting('satchel.writer')::bigint ELSE 0 END;
	satchel_seq bigint := nextval(E'"public"."satchel_log_seq"');
BEGIN
	IF TG_OP = 'INSERT' THEN
		BEGIN
			PERFORM FROM satchel_new new WHERE false AND ROW(new."id"::text) IS NULL;
		EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_1'); RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_1" (seq, op, writer, c0) SELECT satchel_seq, 1, satchel_writer, new."id"::text FROM satchel_new new;
	ELSIF TG_OP = 'UPDATE' THEN
		BEGIN
			PERFORM FROM satchel_old old, satchel_new new WHERE false AND old."id" = new."id" AND ROW(old."id"::text, (CASE WHEN old."id" IS DISTINCT FROM new."id" THEN 1 ELSE 0 END::bigint | CASE WHEN old."name" IS DISTINCT FROM new."name" COLLATE "C" THEN 2 ELSE 0 END::bigint)) IS NULL;
		EXCEPTION WHEN OTHERS THEN
			BEGIN
				PERFORM FROM satchel_old old, satchel_new new WHERE false AND old."id" = new."id" AND ROW(old."id"::text) IS NULL;
			EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_1'); RETURN NULL;
			END;
			INSERT INTO "public"."satchel_log_1" (seq, op, writer, changed, c0)
			SELECT * FROM (
				SELECT satchel_seq, CASE WHEN old."id" IS NULL THEN 1 WHEN new."id" IS NULL THEN 3 ELSE 2 END AS op,
					satchel_writer, 9223372036854775807 AS changed, coalesce(old."id"::text, new."id"::text) AS c0
				FROM satchel_old old FULL JOIN satchel_new new ON old."id" = new."id" OFFSET 0
			) entry WHERE entry.op <> 2 OR entry.changed <> 0;
			RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_1" (seq, op, writer, changed, c0)
			SELECT * FROM (
				SELECT satchel_seq, CASE WHEN old."id" IS NULL THEN 1 WHEN new."id" IS NULL THEN 3 ELSE 2 END AS op,
					satchel_writer, (CASE WHEN old."id" IS DISTINCT FROM new."id" THEN 1 ELSE 0 END::bigint | CASE WHEN old."name" IS DISTINCT FROM new."name" COLLATE "C" THEN 2 ELSE 0 END::bigint) AS changed, coalesce(old."id"::text, new."id"::text) AS c0
				FROM satchel_old old FULL JOIN satchel_new new ON old."id" = new."id" OFFSET 0
			) entry WHERE entry.op <> 2 OR entry.changed <> 0;
	ELSIF TG_OP = 'DELETE' THEN
		BEGIN
			PERFORM FROM satchel_old old WHERE false AND ROW(old."id"::text) IS NULL;
		EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_1'); RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_1" (seq, op, writer, c0) SELECT satchel_seq, 3, satchel_writer, old."id"::text FROM satchel_old old;
	ELSE
		BEGIN
			EXECUTE E'INSERT INTO "public"."satchel_log_1" (seq, op, writer, xact, was, c0) SELECT $1, 3, $2, NULL::bigint, NULL, old."id"::text FROM ONLY ' || TG_RELID::regclass::text || ' old' USING satchel_seq, satchel_writer;
		EXCEPTION WHEN syntax_error_or_access_rule_violation THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_1'); RETURN NULL;
		END;
		IF current_setting('transaction_isolation') <> 'read committed' THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_1'); RETURN NULL;
		END IF;
	END IF;
	RETURN NULL;
END$_$;
CREATE FUNCTION public.satchel_capture_10() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$#variable_conflict use_column
DECLARE
	satchel_writer bigint := CASE WHEN current_setting('satchel.writer', true) ~ '^[0-9]{1,18}$' AND pg_has_role(session_user, current_user, 'MEMBER')
		THEN current_setting('satchel.writer')::bigint ELSE 0 END;
	satchel_seq bigint := nextval(E'"public"."satchel_log_seq"');
BEGIN
	IF TG_OP = 'INSERT' THEN
		BEGIN
			PERFORM FROM satchel_new new WHERE false AND ROW(new."driver"::text, new."shop_id"::text) IS NULL;
		EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_10'); RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_10" (seq, op, writer, c0, c1) SELECT satchel_seq, 1, satchel_writer, new."driver"::text, new."shop_id"::text FROM satchel_new new;
	ELSIF TG_OP = 'UPDATE' THEN
		BEGIN
			PERFORM FROM satchel_old old, satchel_new new WHERE false AND old."driver" = new."driver" AND record_image_eq(ROW(old."driver"), ROW(new."driver")) AND old."shop_id" = new."shop_id" AND ROW(old."driver"::text, old."shop_id"::text, (CASE WHEN old."driver" IS DISTINCT FROM new."driver" COLLATE "C" THEN 1 ELSE 0 END::bigint | CASE WHEN old."shop_id" IS DISTINCT FROM new."shop_id" THEN 2 ELSE 0 END::bigint)) IS NULL;
		EXCEPTION WHEN OTHERS THEN
			BEGIN
				PERFORM FROM satchel_old old, satchel_new new WHERE false AND old."driver" = new."driver" AND record_image_eq(ROW(old."driver"), ROW(new."driver")) AND old."shop_id" = new."shop_id" AND ROW(old."driver"::text, old."shop_id"::text) IS NULL;
			EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_10'); RETURN NULL;
			END;
			INSERT INTO "public"."satchel_log_10" (seq, op, writer, changed, c0, c1)
			SELECT * FROM (
				SELECT satchel_seq, CASE WHEN old."driver" IS NULL THEN 1 WHEN new."driver" IS NULL THEN 3 ELSE 2 END AS op,
					satchel_writer, 9223372036854775807 AS changed, coalesce(old."driver"::text, new."driver"::text) AS c0, coalesce(old."shop_id"::text, new."shop_id"::text) AS c1
				FROM satchel_old old FULL JOIN satchel_new new ON old."driver" = new."driver" AND record_image_eq(ROW(old."driver"), ROW(new."driver")) AND old."shop_id" = new."shop_id" OFFSET 0
			) entry WHERE entry.op <> 2 OR entry.changed <> 0;
			RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_10" (seq, op, writer, changed, c0, c1)
			SELECT * FROM (
				SELECT satchel_seq, CASE WHEN old."driver" IS NULL THEN 1 WHEN new."driver" IS NULL THEN 3 ELSE 2 END AS op,
					satchel_writer, (CASE WHEN old."driver" IS DISTINCT FROM new."driver" COLLATE "C" THEN 1 ELSE 0 END::bigint | CASE WHEN old."shop_id" IS DISTINCT FROM new."shop_id" THEN 2 ELSE 0 END::bigint) AS changed, coalesce(old."driver"::text, new."driver"::text) AS c0, coalesce(old."shop_id"::text, new."shop_id"::text) AS c1
				FROM satchel_old old FULL JOIN satchel_new new ON old."driver" = new."driver" AND record_image_eq(ROW(old."driver"), ROW(new."driver")) AND old."shop_id" = new."shop_id" OFFSET 0
			) entry WHERE entry.op <> 2 OR entry.changed <> 0;
	ELSIF TG_OP = 'DELETE' THEN
		BEGIN
			PERFORM FROM satchel_old old WHERE false AND ROW(old."driver"::text, old."shop_id"::text) IS NULL;
		EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_10'); RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_10" (seq, op, writer, c0, c1) SELECT satchel_seq, 3, satchel_writer, old."driver"::text, old."shop_id"::text FROM satchel_old old;
	ELSE
		BEGIN
			EXECUTE E'INSERT INTO "public"."satchel_log_10" (seq, op, writer, xact, was, c0, c1) SELECT $1, 3, $2, NULL::bigint, NULL, old."driver"::text, old."shop_id"::text FROM ONLY ' || TG_RELID::regclass::text || ' old' USING satchel_seq, satchel_writer;
		EXCEPTION WHEN syntax_error_or_access_rule_violation THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_10'); RETURN NULL;
		END;
		IF current_setting('transaction_isolation') <> 'read committed' THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_10'); RETURN NULL;
		END IF;
	END IF;
	RETURN NULL;
END$_$;
CREATE FUNCTION public.satchel_capture_2() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$#variable_conflict use_column
DECLARE
	satchel_writer bigint := CASE WHEN current_setting('satchel.writer', true) ~ '^[0-9]{1,18}$' AND pg_has_role(session_user, current_user, 'MEMBER')
		THEN current_setting('satchel.writer')::bigint ELSE 0 END;
	satchel_seq bigint := nextval(E'"public"."satchel_log_seq"');
BEGIN
	IF TG_OP = 'INSERT' THEN
		BEGIN
			PERFORM FROM satchel_new new WHERE false AND ROW(new."id"::text) IS NULL;
		EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_2'); RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_2" (seq, op, writer, c0) SELECT satchel_seq, 1, satchel_writer, new."id"::text FROM satchel_new new;
	ELSIF TG_OP = 'UPDATE' THEN
		BEGIN
			PERFORM FROM satchel_old old, satchel_new new WHERE false AND old."id" = new."id" AND ROW(old."id"::text, (CASE WHEN old."id" IS DISTINCT FROM new."id" THEN 1 ELSE 0 END::bigint | CASE WHEN old."name" IS DISTINCT FROM new."name" COLLATE "C" THEN 2 ELSE 0 END::bigint | CASE WHEN old."price" IS DISTINCT FROM new."price" THEN 4 ELSE 0 END::bigint | CASE WHEN old."cost" IS DISTINCT FROM new."cost" THEN 8 ELSE 0 END::bigint)) IS NULL;
		EXCEPTION WHEN OTHERS THEN
			BEGIN
				PERFORM FROM satchel_old old, satchel_new new WHERE false AND old."id" = new."id" AND ROW(old."id"::text) IS NULL;
			EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_2'); RETURN NULL;
			END;
			INSERT INTO "public"."satchel_log_2" (seq, op, writer, changed, c0)
			SELECT * FROM (
				SELECT satchel_seq, CASE WHEN old."id" IS NULL THEN 1 WHEN new."id" IS NULL THEN 3 ELSE 2 END AS op,
					satchel_writer, 9223372036854775807 AS changed, coalesce(old."id"::text, new."id"::text) AS c0
				FROM satchel_old old FULL JOIN satchel_new new ON old."id" = new."id" OFFSET 0
			) entry WHERE entry.op <> 2 OR entry.changed <> 0;
			RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_2" (seq, op, writer, changed, c0)
			SELECT * FROM (
				SELECT satchel_seq, CASE WHEN old."id" IS NULL THEN 1 WHEN new."id" IS NULL THEN 3 ELSE 2 END AS op,
					satchel_writer, (CASE WHEN old."id" IS DISTINCT FROM new."id" THEN 1 ELSE 0 END::bigint | CASE WHEN old."name" IS DISTINCT FROM new."name" COLLATE "C" THEN 2 ELSE 0 END::bigint | CASE WHEN old."price" IS DISTINCT FROM new."price" THEN 4 ELSE 0 END::bigint | CASE WHEN old."cost" IS DISTINCT FROM new."cost" THEN 8 ELSE 0 END::bigint) AS changed, coalesce(old."id"::text, new."id"::text) AS c0
				FROM satchel_old old FULL JOIN satchel_new new ON old."id" = new."id" OFFSET 0
			) entry WHERE entry.op <> 2 OR entry.changed <> 0;
	ELSIF TG_OP = 'DELETE' THEN
		BEGIN
			PERFORM FROM satchel_old old WHERE false AND ROW(old."id"::text) IS NULL;
		EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_2'); RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_2" (seq, op, writer, c0) SELECT satchel_seq, 3, satchel_writer, old."id"::text FROM satchel_old old;
	ELSE
		BEGIN
			EXECUTE E'INSERT INTO "public"."satchel_log_2" (seq, op, writer, xact, was, c0) SELECT $1, 3, $2, NULL::bigint, NULL, old."id"::text FROM ONLY ' || TG_RELID::regclass::text || ' old' USING satchel_seq, satchel_writer;
		EXCEPTION WHEN syntax_error_or_access_rule_violation THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_2'); RETURN NULL;
		END;
		IF current_setting('transaction_isolation') <> 'read committed' THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_2'); RETURN NULL;
		END IF;
	END IF;
	RETURN NULL;
END$_$;
CREATE FUNCTION public.satchel_capture_3() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$#variable_conflict use_column
DECLARE
	satchel_writer bigint := CASE WHEN current_setting('satchel.writer', true) ~ '^[0-9]{1,18}$' AND pg_has_role(session_user, current_user, 'MEMBER')
		THEN current_setting('satchel.writer')::bigint ELSE 0 END;
	satchel_seq bigint := nextval(E'"public"."satchel_log_seq"');
BEGIN
	IF TG_OP = 'INSERT' THEN
		BEGIN
			PERFORM FROM satchel_new new WHERE false AND ROW(new."id"::text) IS NULL;
		EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_3'); RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_3" (seq, op, writer, c0) SELECT satchel_seq, 1, satchel_writer, new."id"::text FROM satchel_new new;
	ELSIF TG_OP = 'UPDATE' THEN
		BEGIN
			PERFORM FROM satchel_old old, satchel_new new WHERE false AND old."id" = new."id" AND ROW(old."id"::text, (CASE WHEN old."id" IS DISTINCT FROM new."id" THEN 1 ELSE 0 END::bigint | CASE WHEN old."name" IS DISTINCT FROM new."name" COLLATE "C" THEN 2 ELSE 0 END::bigint)) IS NULL;
		EXCEPTION WHEN OTHERS THEN
			BEGIN
				PERFORM FROM satchel_old old, satchel_new new WHERE false AND old."id" = new."id" AND ROW(old."id"::text) IS NULL;
			EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_3'); RETURN NULL;
			END;
			INSERT INTO "public"."satchel_log_3" (seq, op, writer, changed, c0)
			SELECT * FROM (
				SELECT satchel_seq, CASE WHEN old."id" IS NULL THEN 1 WHEN new."id" IS NULL THEN 3 ELSE 2 END AS op,
					satchel_writer, 9223372036854775807 AS changed, coalesce(old."id"::text, new."id"::text) AS c0
				FROM satchel_old old FULL JOIN satchel_new new ON old."id" = new."id" OFFSET 0
			) entry WHERE entry.op <> 2 OR entry.changed <> 0;
			RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_3" (seq, op, writer, changed, c0)
			SELECT * FROM (
				SELECT satchel_seq, CASE WHEN old."id" IS NULL THEN 1 WHEN new."id" IS NULL THEN 3 ELSE 2 END AS op,
					satchel_writer, (CASE WHEN old."id" IS DISTINCT FROM new."id" THEN 1 ELSE 0 END::bigint | CASE WHEN old."name" IS DISTINCT FROM new."name" COLLATE "C" THEN 2 ELSE 0 END::bigint) AS changed, coalesce(old."id"::text, new."id"::text) AS c0
				FROM satchel_old old FULL JOIN satchel_new new ON old."id" = new."id" OFFSET 0
			) entry WHERE entry.op <> 2 OR entry.changed <> 0;
	ELSIF TG_OP = 'DELETE' THEN
		BEGIN
			PERFORM FROM satchel_old old WHERE false AND ROW(old."id"::text) IS NULL;
		EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_3'); RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_3" (seq, op, writer, c0) SELECT satchel_seq, 3, satchel_writer, old."id"::text FROM satchel_old old;
	ELSE
		BEGIN
			EXECUTE E'INSERT INTO "public"."satchel_log_3" (seq, op, writer, xact, was, c0) SELECT $1, 3, $2, NULL::bigint, NULL, old."id"::text FROM ONLY ' || TG_RELID::regclass::text || ' old' USING satchel_seq, satchel_writer;
		EXCEPTION WHEN syntax_error_or_access_rule_violation THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_3'); RETURN NULL;
		END;
		IF current_setting('transaction_isolation') <> 'read committed' THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_3'); RETURN NULL;
		END IF;
	END IF;
	RETURN NULL;
END$_$;
CREATE FUNCTION public.satchel_capture_4() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$#variable_conflict use_column
DECLARE
	satchel_writer bigint := CASE WHEN current_setting('satchel.writer', true) ~ '^[0-9]{1,18}$' AND pg_has_role(session_user, current_user, 'MEMBER')
		THEN current_setting('satchel.writer')::bigint ELSE 0 END;
	satchel_seq bigint := nextval(E'"public"."satchel_log_seq"');
BEGIN
	IF TG_OP = 'INSERT' THEN
		BEGIN
			PERFORM FROM satchel_new new WHERE false AND ROW(new."id"::text) IS NULL;
		EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_4'); RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_4" (seq, op, writer, c0) SELECT satchel_seq, 1, satchel_writer, new."id"::text FROM satchel_new new;
	ELSIF TG_OP = 'UPDATE' THEN
		BEGIN
			PERFORM FROM satchel_old old, satchel_new new WHERE false AND old."id" = new."id" AND ROW(old."id"::text, old."closed"::text, old."region_id"::text, old."owner_id"::text, (CASE WHEN old."id" IS DISTINCT FROM new."id" THEN 1 ELSE 0 END::bigint | CASE WHEN old."region_id" IS DISTINCT FROM new."region_id" THEN 2 ELSE 0 END::bigint | CASE WHEN old."owner_id" IS DISTINCT FROM new."owner_id" THEN 4 ELSE 0 END::bigint | CASE WHEN old."name" IS DISTINCT FROM new."name" COLLATE "C" THEN 8 ELSE 0 END::bigint | CASE WHEN old."town" IS DISTINCT FROM new."town" COLLATE "C" THEN 16 ELSE 0 END::bigint | CASE WHEN old."phone" IS DISTINCT FROM new."phone" COLLATE "C" THEN 32 ELSE 0 END::bigint | CASE WHEN old."credit" IS DISTINCT FROM new."credit" THEN 128 ELSE 0 END::bigint | CASE WHEN old."owed" IS DISTINCT FROM new."owed" THEN 256 ELSE 0 END::bigint | CASE WHEN old."seen" IS DISTINCT FROM new."seen" COLLATE "C" THEN 512 ELSE 0 END::bigint | CASE WHEN old."closed" IS DISTINCT FROM new."closed" THEN 1024 ELSE 0 END::bigint)) IS NULL;
		EXCEPTION WHEN OTHERS THEN
			BEGIN
				PERFORM FROM satchel_old old, satchel_new new WHERE false AND old."id" = new."id" AND ROW(old."id"::text, old."closed"::text, old."region_id"::text, old."owner_id"::text) IS NULL;
			EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_4'); RETURN NULL;
			END;
			INSERT INTO "public"."satchel_log_4" (seq, op, writer, changed, c0, c10, c1, c2)
			SELECT * FROM (
				SELECT satchel_seq, CASE WHEN old."id" IS NULL THEN 1 WHEN new."id" IS NULL THEN 3 ELSE 2 END AS op,
					satchel_writer, 9223372036854775807 AS changed, coalesce(old."id"::text, new."id"::text) AS c0, old."closed"::text AS c10, old."region_id"::text AS c1, old."owner_id"::text AS c2
				FROM satchel_old old FULL JOIN satchel_new new ON old."id" = new."id" OFFSET 0
			) entry WHERE entry.op <> 2 OR entry.changed <> 0;
			RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_4" (seq, op, writer, changed, c0, c10, c1, c2)
			SELECT * FROM (
				SELECT satchel_seq, CASE WHEN old."id" IS NULL THEN 1 WHEN new."id" IS NULL THEN 3 ELSE 2 END AS op,
					satchel_writer, (CASE WHEN old."id" IS DISTINCT FROM new."id" THEN 1 ELSE 0 END::bigint | CASE WHEN old."region_id" IS DISTINCT FROM new."region_id" THEN 2 ELSE 0 END::bigint | CASE WHEN old."owner_id" IS DISTINCT FROM new."owner_id" THEN 4 ELSE 0 END::bigint | CASE WHEN old."name" IS DISTINCT FROM new."name" COLLATE "C" THEN 8 ELSE 0 END::bigint | CASE WHEN old."town" IS DISTINCT FROM new."town" COLLATE "C" THEN 16 ELSE 0 END::bigint | CASE WHEN old."phone" IS DISTINCT FROM new."phone" COLLATE "C" THEN 32 ELSE 0 END::bigint | CASE WHEN old."credit" IS DISTINCT FROM new."credit" THEN 128 ELSE 0 END::bigint | CASE WHEN old."owed" IS DISTINCT FROM new."owed" THEN 256 ELSE 0 END::bigint | CASE WHEN old."seen" IS DISTINCT FROM new."seen" COLLATE "C" THEN 512 ELSE 0 END::bigint | CASE WHEN old."closed" IS DISTINCT FROM new."closed" THEN 1024 ELSE 0 END::bigint) AS changed, coalesce(old."id"::text, new."id"::text) AS c0, old."closed"::text AS c10, old."region_id"::text AS c1, old."owner_id"::text AS c2
				FROM satchel_old old FULL JOIN satchel_new new ON old."id" = new."id" OFFSET 0
			) entry WHERE entry.op <> 2 OR entry.changed <> 0;
	ELSIF TG_OP = 'DELETE' THEN
		BEGIN
			PERFORM FROM satchel_old old WHERE false AND ROW(old."id"::text, old."closed"::text, old."region_id"::text, old."owner_id"::text) IS NULL;
		EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_4'); RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_4" (seq, op, writer, c0, c10, c1, c2) SELECT satchel_seq, 3, satchel_writer, old."id"::text, old."closed"::text, old."region_id"::text, old."owner_id"::text FROM satchel_old old;
	ELSE
		BEGIN
			EXECUTE E'INSERT INTO "public"."satchel_log_4" (seq, op, writer, xact, was, c0, c10, c1, c2) SELECT $1, 3, $2, NULL::bigint, NULL, old."id"::text, old."closed"::text, old."region_id"::text, old."owner_id"::text FROM ONLY ' || TG_RELID::regclass::text || ' old' USING satchel_seq, satchel_writer;
		EXCEPTION WHEN syntax_error_or_access_rule_violation THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_4'); RETURN NULL;
		END;
		IF current_setting('transaction_isolation') <> 'read committed' THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_4'); RETURN NULL;
		END IF;
	END IF;
	RETURN NULL;
END$_$;
CREATE FUNCTION public.satchel_capture_5() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$#variable_conflict use_column
DECLARE
	satchel_writer bigint := CASE WHEN current_setting('satchel.writer', true) ~ '^[0-9]{1,18}$' AND pg_has_role(session_user, current_user, 'MEMBER')
		THEN current_setting('satchel.writer')::bigint ELSE 0 END;
	satchel_seq bigint := nextval(E'"public"."satchel_log_seq"');
BEGIN
	IF TG_OP = 'INSERT' THEN
		BEGIN
			PERFORM FROM satchel_new new WHERE false AND ROW(new."id"::text) IS NULL;
		EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_5'); RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_5" (seq, op, writer, c0) SELECT satchel_seq, 1, satchel_writer, new."id"::text FROM satchel_new new;
	ELSIF TG_OP = 'UPDATE' THEN
		BEGIN
			PERFORM FROM satchel_old old, satchel_new new WHERE false AND old."id" = new."id" AND ROW(old."id"::text, old."shop_id"::text, (CASE WHEN old."id" IS DISTINCT FROM new."id" THEN 1 ELSE 0 END::bigint | CASE WHEN old."shop_id" IS DISTINCT FROM new."shop_id" THEN 2 ELSE 0 END::bigint | CASE WHEN old."note" IS DISTINCT FROM new."note" COLLATE "C" THEN 4 ELSE 0 END::bigint | CASE WHEN old."photo" IS DISTINCT FROM new."photo" THEN 8 ELSE 0 END::bigint | CASE WHEN old."ping_id" IS DISTINCT FROM new."ping_id" THEN 16 ELSE 0 END::bigint)) IS NULL;
		EXCEPTION WHEN OTHERS THEN
			BEGIN
				PERFORM FROM satchel_old old, satchel_new new WHERE false AND old."id" = new."id" AND ROW(old."id"::text, old."shop_id"::text) IS NULL;
			EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_5'); RETURN NULL;
			END;
			INSERT INTO "public"."satchel_log_5" (seq, op, writer, changed, c0, c1)
			SELECT * FROM (
				SELECT satchel_seq, CASE WHEN old."id" IS NULL THEN 1 WHEN new."id" IS NULL THEN 3 ELSE 2 END AS op,
					satchel_writer, 9223372036854775807 AS changed, coalesce(old."id"::text, new."id"::text) AS c0, old."shop_id"::text AS c1
				FROM satchel_old old FULL JOIN satchel_new new ON old."id" = new."id" OFFSET 0
			) entry WHERE entry.op <> 2 OR entry.changed <> 0;
			RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_5" (seq, op, writer, changed, c0, c1)
			SELECT * FROM (
				SELECT satchel_seq, CASE WHEN old."id" IS NULL THEN 1 WHEN new."id" IS NULL THEN 3 ELSE 2 END AS op,
					satchel_writer, (CASE WHEN old."id" IS DISTINCT FROM new."id" THEN 1 ELSE 0 END::bigint | CASE WHEN old."shop_id" IS DISTINCT FROM new."shop_id" THEN 2 ELSE 0 END::bigint | CASE WHEN old."note" IS DISTINCT FROM new."note" COLLATE "C" THEN 4 ELSE 0 END::bigint | CASE WHEN old."photo" IS DISTINCT FROM new."photo" THEN 8 ELSE 0 END::bigint | CASE WHEN old."ping_id" IS DISTINCT FROM new."ping_id" THEN 16 ELSE 0 END::bigint) AS changed, coalesce(old."id"::text, new."id"::text) AS c0, old."shop_id"::text AS c1
				FROM satchel_old old FULL JOIN satchel_new new ON old."id" = new."id" OFFSET 0
			) entry WHERE entry.op <> 2 OR entry.changed <> 0;
	ELSIF TG_OP = 'DELETE' THEN
		BEGIN
			PERFORM FROM satchel_old old WHERE false AND ROW(old."id"::text, old."shop_id"::text) IS NULL;
		EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_5'); RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_5" (seq, op, writer, c0, c1) SELECT satchel_seq, 3, satchel_writer, old."id"::text, old."shop_id"::text FROM satchel_old old;
	ELSE
		BEGIN
			EXECUTE E'INSERT INTO "public"."satchel_log_5" (seq, op, writer, xact, was, c0, c1) SELECT $1, 3, $2, NULL::bigint, NULL, old."id"::text, old."shop_id"::text FROM ONLY ' || TG_RELID::regclass::text || ' old' USING satchel_seq, satchel_writer;
		EXCEPTION WHEN syntax_error_or_access_rule_violation THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_5'); RETURN NULL;
		END;
		IF current_setting('transaction_isolation') <> 'read committed' THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_5'); RETURN NULL;
		END IF;
	END IF;
	RETURN NULL;
END$_$;
CREATE FUNCTION public.satchel_capture_6() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$#variable_conflict use_column
DECLARE
	satchel_writer bigint := CASE WHEN current_setting('satchel.writer', true) ~ '^[0-9]{1,18}$' AND pg_has_role(session_user, current_user, 'MEMBER')
		THEN current_setting('satchel.writer')::bigint ELSE 0 END;
	satchel_seq bigint := nextval(E'"public"."satchel_log_seq"');
BEGIN
	IF TG_OP = 'INSERT' THEN
		BEGIN
			PERFORM FROM satchel_new new WHERE false AND ROW(new."id"::text) IS NULL;
		EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_6'); RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_6" (seq, op, writer, c0) SELECT satchel_seq, 1, satchel_writer, new."id"::text FROM satchel_new new;
	ELSIF TG_OP = 'UPDATE' THEN
		BEGIN
			PERFORM FROM satchel_old old, satchel_new new WHERE false AND old."id" = new."id" AND ROW(old."id"::text, (CASE WHEN old."id" IS DISTINCT FROM new."id" THEN 1 ELSE 0 END::bigint | CASE WHEN old."note" IS DISTINCT FROM new."note" COLLATE "C" THEN 2 ELSE 0 END::bigint)) IS NULL;
		EXCEPTION WHEN OTHERS THEN
			BEGIN
				PERFORM FROM satchel_old old, satchel_new new WHERE false AND old."id" = new."id" AND ROW(old."id"::text) IS NULL;
			EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_6'); RETURN NULL;
			END;
			INSERT INTO "public"."satchel_log_6" (seq, op, writer, changed, c0)
			SELECT * FROM (
				SELECT satchel_seq, CASE WHEN old."id" IS NULL THEN 1 WHEN new."id" IS NULL THEN 3 ELSE 2 END AS op,
					satchel_writer, 9223372036854775807 AS changed, coalesce(old."id"::text, new."id"::text) AS c0
				FROM satchel_old old FULL JOIN satchel_new new ON old."id" = new."id" OFFSET 0
			) entry WHERE entry.op <> 2 OR entry.changed <> 0;
			RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_6" (seq, op, writer, changed, c0)
			SELECT * FROM (
				SELECT satchel_seq, CASE WHEN old."id" IS NULL THEN 1 WHEN new."id" IS NULL THEN 3 ELSE 2 END AS op,
					satchel_writer, (CASE WHEN old."id" IS DISTINCT FROM new."id" THEN 1 ELSE 0 END::bigint | CASE WHEN old."note" IS DISTINCT FROM new."note" COLLATE "C" THEN 2 ELSE 0 END::bigint) AS changed, coalesce(old."id"::text, new."id"::text) AS c0
				FROM satchel_old old FULL JOIN satchel_new new ON old."id" = new."id" OFFSET 0
			) entry WHERE entry.op <> 2 OR entry.changed <> 0;
	ELSIF TG_OP = 'DELETE' THEN
		BEGIN
			PERFORM FROM satchel_old old WHERE false AND ROW(old."id"::text) IS NULL;
		EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_6'); RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_6" (seq, op, writer, c0) SELECT satchel_seq, 3, satchel_writer, old."id"::text FROM satchel_old old;
	ELSE
		BEGIN
			EXECUTE E'INSERT INTO "public"."satchel_log_6" (seq, op, writer, xact, was, c0) SELECT $1, 3, $2, NULL::bigint, NULL, old."id"::text FROM ONLY ' || TG_RELID::regclass::text || ' old' USING satchel_seq, satchel_writer;
		EXCEPTION WHEN syntax_error_or_access_rule_violation THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_6'); RETURN NULL;
		END;
		IF current_setting('transaction_isolation') <> 'read committed' THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_6'); RETURN NULL;
		END IF;
	END IF;
	RETURN NULL;
END$_$;
CREATE FUNCTION public.satchel_capture_7() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$#variable_conflict use_column
DECLARE
	satchel_writer bigint := CASE WHEN current_setting('satchel.writer', true) ~ '^[0-9]{1,18}$' AND pg_has_role(session_user, current_user, 'MEMBER')
		THEN current_setting('satchel.writer')::bigint ELSE 0 END;
	satchel_seq bigint := nextval(E'"public"."satchel_log_seq"');
	satchel_changed bigint := 9223372036854775807;
	satchel_old text[];
	satchel_new text[];
	satchel_was text;
	satchel_is text;
BEGIN
	IF TG_OP = 'TRUNCATE' THEN
		BEGIN
			EXECUTE E'INSERT INTO "public"."satchel_log_7" (seq, op, writer, xact, was, c0, c1) SELECT $1, 3, $2, txid_current(), old.tableoid::text || old.ctid::text, old."shop"::text, old."day"::text FROM ONLY ' || TG_RELID::regclass::text || ' old' USING satchel_seq, satchel_writer;
		EXCEPTION WHEN syntax_error_or_access_rule_violation THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_7'); RETURN NULL;
		END;
		IF current_setting('transaction_isolation') <> 'read committed' THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_7'); RETURN NULL;
		END IF;
		RETURN NULL;
	END IF;
	BEGIN
		IF TG_OP <> 'INSERT' THEN
			satchel_old := ARRAY[old."shop"::text, old."day"::text];
			satchel_was := TG_RELID::text || old.ctid::text;
		END IF;
		IF TG_OP <> 'DELETE' THEN
			satchel_new := ARRAY[new."shop"::text, new."day"::text];
			satchel_is := TG_RELID::text || new.ctid::text;
		END IF;
	EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_7'); RETURN NULL;
	END;
	IF satchel_old[1:2] = satchel_new THEN
		BEGIN
			satchel_changed := (CASE WHEN old."shop" IS DISTINCT FROM new."shop" THEN 1 ELSE 0 END::bigint | CASE WHEN old."day" IS DISTINCT FROM new."day" THEN 2 ELSE 0 END::bigint | CASE WHEN old."cash" IS DISTINCT FROM new."cash" THEN 4 ELSE 0 END::bigint);
		EXCEPTION WHEN OTHERS THEN NULL;
		END;
		INSERT INTO "public"."satchel_log_7" (seq, op, writer, changed, xact, was, became, c0, c1)
		VALUES (satchel_seq, 2, satchel_writer, satchel_changed, txid_current(), satchel_was, satchel_is, satchel_old[1], satchel_old[2]);
		RETURN NULL;
	END IF;
	IF TG_OP <> 'INSERT' THEN
		INSERT INTO "public"."satchel_log_7" (seq, op, writer, xact, was, c0, c1)
		VALUES (satchel_seq, 3, satchel_writer, txid_current(), satchel_was, satchel_old[1], satchel_old[2]);
	END IF;
	IF TG_OP <> 'DELETE' THEN
		INSERT INTO "public"."satchel_log_7" (seq, op, writer, xact, became, c0, c1)
		VALUES (satchel_seq, 1, satchel_writer, txid_current(), satchel_is, satchel_new[1], satchel_new[2]);
	END IF;
	RETURN NULL;
END$_$;
CREATE FUNCTION public.satchel_capture_8() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$#variable_conflict use_column
DECLARE
	satchel_writer bigint := CASE WHEN current_setting('satchel.writer', true) ~ '^[0-9]{1,18}$' AND pg_has_role(session_user, current_user, 'MEMBER')
		THEN current_setting('satchel.writer')::bigint ELSE 0 END;
	satchel_seq bigint := nextval(E'"public"."satchel_log_seq"');
	satchel_changed bigint := 9223372036854775807;
	satchel_old text[];
	satchel_new text[];
	satchel_was text;
	satchel_is text;
BEGIN
	IF TG_OP = 'TRUNCATE' THEN
		BEGIN
			EXECUTE E'INSERT INTO "public"."satchel_log_8" (seq, op, writer, xact, was, c1, c2) SELECT $1, 3, $2, txid_current(), old.tableoid::text || old.ctid::text, old."code"::text, old."band"::text FROM ONLY ' || TG_RELID::regclass::text || ' old' USING satchel_seq, satchel_writer;
		EXCEPTION WHEN syntax_error_or_access_rule_violation THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_8'); RETURN NULL;
		END;
		IF current_setting('transaction_isolation') <> 'read committed' THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_8'); RETURN NULL;
		END IF;
		RETURN NULL;
	END IF;
	BEGIN
		IF TG_OP <> 'INSERT' THEN
			satchel_old := ARRAY[old."code"::text, old."band"::text];
			satchel_was := TG_RELID::text || old.ctid::text;
		END IF;
		IF TG_OP <> 'DELETE' THEN
			satchel_new := ARRAY[new."code"::text];
			satchel_is := TG_RELID::text || new.ctid::text;
		END IF;
	EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_8'); RETURN NULL;
	END;
	IF satchel_old[1:1] = satchel_new THEN
		BEGIN
			satchel_changed := (CASE WHEN NOT record_image_eq(ROW(old."amount"), ROW(new."amount")) THEN 1 ELSE 0 END::bigint | CASE WHEN old."code" IS DISTINCT FROM new."code" COLLATE "C" THEN 2 ELSE 0 END::bigint | CASE WHEN NOT record_image_eq(ROW(old."band"), ROW(new."band")) THEN 4 ELSE 0 END::bigint | CASE WHEN old."label" IS DISTINCT FROM new."label" COLLATE "C" THEN 8 ELSE 0 END::bigint | CASE WHEN NOT record_image_eq(ROW(old."cost"), ROW(new."cost")) THEN 16 ELSE 0 END::bigint);
		EXCEPTION WHEN OTHERS THEN NULL;
		END;
		INSERT INTO "public"."satchel_log_8" (seq, op, writer, changed, xact, was, became, c1, c2)
		VALUES (satchel_seq, 2, satchel_writer, satchel_changed, txid_current(), satchel_was, satchel_is, satchel_old[1], satchel_old[2]);
		RETURN NULL;
	END IF;
	IF TG_OP <> 'INSERT' THEN
		INSERT INTO "public"."satchel_log_8" (seq, op, writer, xact, was, c1, c2)
		VALUES (satchel_seq, 3, satchel_writer, txid_current(), satchel_was, satchel_old[1], satchel_old[2]);
	END IF;
	IF TG_OP <> 'DELETE' THEN
		INSERT INTO "public"."satchel_log_8" (seq, op, writer, xact, became, c1)
		VALUES (satchel_seq, 1, satchel_writer, txid_current(), satchel_is, satchel_new[1]);
	END IF;
	RETURN NULL;
END$_$;
CREATE FUNCTION public.satchel_capture_9() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$#variable_conflict use_column
DECLARE
	satchel_writer bigint := CASE WHEN current_setting('satchel.writer', true) ~ '^[0-9]{1,18}$' AND pg_has_role(session_user, current_user, 'MEMBER')
		THEN current_setting('satchel.writer')::bigint ELSE 0 END;
	satchel_seq bigint := nextval(E'"public"."satchel_log_seq"');
BEGIN
	IF TG_OP = 'INSERT' THEN
		BEGIN
			PERFORM FROM satchel_new new WHERE false AND ROW(new."shop_id"::text) IS NULL;
		EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_9'); RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_9" (seq, op, writer, c0) SELECT satchel_seq, 1, satchel_writer, new."shop_id"::text FROM satchel_new new;
	ELSIF TG_OP = 'UPDATE' THEN
		BEGIN
			PERFORM FROM satchel_old old, satchel_new new WHERE false AND old."shop_id" = new."shop_id" AND ROW(old."shop_id"::text, (CASE WHEN old."shop_id" IS DISTINCT FROM new."shop_id" THEN 1 ELSE 0 END::bigint | CASE WHEN old."total" IS DISTINCT FROM new."total" THEN 2 ELSE 0 END::bigint)) IS NULL;
		EXCEPTION WHEN OTHERS THEN
			BEGIN
				PERFORM FROM satchel_old old, satchel_new new WHERE false AND old."shop_id" = new."shop_id" AND ROW(old."shop_id"::text) IS NULL;
			EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_9'); RETURN NULL;
			END;
			INSERT INTO "public"."satchel_log_9" (seq, op, writer, changed, c0)
			SELECT * FROM (
				SELECT satchel_seq, CASE WHEN old."shop_id" IS NULL THEN 1 WHEN new."shop_id" IS NULL THEN 3 ELSE 2 END AS op,
					satchel_writer, 9223372036854775807 AS changed, coalesce(old."shop_id"::text, new."shop_id"::text) AS c0
				FROM satchel_old old FULL JOIN satchel_new new ON old."shop_id" = new."shop_id" OFFSET 0
			) entry WHERE entry.op <> 2 OR entry.changed <> 0;
			RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_9" (seq, op, writer, changed, c0)
			SELECT * FROM (
				SELECT satchel_seq, CASE WHEN old."shop_id" IS NULL THEN 1 WHEN new."shop_id" IS NULL THEN 3 ELSE 2 END AS op,
					satchel_writer, (CASE WHEN old."shop_id" IS DISTINCT FROM new."shop_id" THEN 1 ELSE 0 END::bigint | CASE WHEN old."total" IS DISTINCT FROM new."total" THEN 2 ELSE 0 END::bigint) AS changed, coalesce(old."shop_id"::text, new."shop_id"::text) AS c0
				FROM satchel_old old FULL JOIN satchel_new new ON old."shop_id" = new."shop_id" OFFSET 0
			) entry WHERE entry.op <> 2 OR entry.changed <> 0;
	ELSIF TG_OP = 'DELETE' THEN
		BEGIN
			PERFORM FROM satchel_old old WHERE false AND ROW(old."shop_id"::text) IS NULL;
		EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_9'); RETURN NULL;
		END;
		INSERT INTO "public"."satchel_log_9" (seq, op, writer, c0) SELECT satchel_seq, 3, satchel_writer, old."shop_id"::text FROM satchel_old old;
	ELSE
		BEGIN
			EXECUTE E'INSERT INTO "public"."satchel_log_9" (seq, op, writer, xact, was, c0) SELECT $1, 3, $2, NULL::bigint, NULL, old."shop_id"::text FROM ONLY ' || TG_RELID::regclass::text || ' old' USING satchel_seq, satchel_writer;
		EXCEPTION WHEN syntax_error_or_access_rule_violation THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_9'); RETURN NULL;
		END;
		IF current_setting('transaction_isolation') <> 'read committed' THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_9'); RETURN NULL;
		END IF;
	END IF;
	RETURN NULL;
END$_$;
CREATE FUNCTION public.satchel_next_id(satchel_table bigint) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$DECLARE satchel_id bigint;
BEGIN
IF satchel_table = 4 THEN
	BEGIN
		PERFORM pg_advisory_xact_lock(2172622498602626664);
		SELECT min(free.id) INTO satchel_id FROM (
			SELECT b.stop, greatest(b.next, (SELECT c.last_value + 1 FROM "public"."satchel_counter_4" c),
				(SELECT max(t."id")::bigint + 1 FROM "public"."shop" t WHERE t."id" >= b.next AND t."id" < b.stop)) AS id
			FROM "public"."satchel_blocks" b WHERE b.tbl = satchel_table
		) free WHERE free.id < free.stop;
		PERFORM setval(E'"public"."satchel_counter_4"', satchel_id) WHERE current_setting('transaction_read_only') = 'off';
		RAISE SQLSTATE 'SA001';
	EXCEPTION WHEN SQLSTATE 'SA001' THEN RETURN satchel_id;
	END;
END IF;
IF satchel_table = 5 THEN RETURN nextval(E'public.visit_id_seq'::text);
END IF;
IF satchel_table = 6 THEN
	BEGIN
		PERFORM pg_advisory_xact_lock(2171628540090913145);
		SELECT min(free.id) INTO satchel_id FROM (
			SELECT b.stop, greatest(b.next, (SELECT c.last_value + 1 FROM "public"."satchel_counter_6" c),
				(SELECT max(t."id")::bigint + 1 FROM "public"."ping" t WHERE t."id" >= b.next AND t."id" < b.stop)) AS id
			FROM "public"."satchel_blocks" b WHERE b.tbl = satchel_table
		) free WHERE free.id < free.stop;
		PERFORM setval(E'"public"."satchel_counter_6"', satchel_id) WHERE current_setting('transaction_read_only') = 'off';
		RAISE SQLSTATE 'SA001';
	EXCEPTION WHEN SQLSTATE 'SA001' THEN RETURN satchel_id;
	END;
END IF;
RETURN NULL;
END$$;
CREATE FUNCTION public.satchel_watch_39b747271ddd295b() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$BEGIN INSERT INTO "public"."satchel_touched" VALUES (E'route'); RETURN NULL; END$$;
CREATE FUNCTION public.satchel_watch_7e58c735db0b8409() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$BEGIN INSERT INTO "public"."satchel_touched" VALUES (E'visit'); RETURN NULL; END$$;
CREATE FUNCTION public.satchel_watch_f18861dcdea5eb15() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$BEGIN INSERT INTO "public"."satchel_touched" VALUES (E'cover'); RETURN NULL; END$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE books.priced (
    amount numeric(8,2)
);
CREATE TABLE books.tariff (
    code text NOT NULL,
    band public.band,
    label text,
    cost point
)
INHERITS (books.priced);
CREATE TABLE public.cover (
    driver text NOT NULL,
    shop_id integer NOT NULL
);
CREATE TABLE public.shop (
    id integer NOT NULL,
    region_id integer NOT NULL,
    owner_id integer,
    name text NOT NULL,
    town text,
    phone text,
    credit integer DEFAULT 1000 NOT NULL,
    owed integer DEFAULT 0 NOT NULL,
    seen text,
    closed integer DEFAULT 0 NOT NULL,
    CONSTRAINT shop_check CHECK ((owed <= credit))
);
CREATE VIEW public.debtor AS
 SELECT shop.id,
    shop.owed
   FROM public.shop
  WHERE (shop.owed > 0);
CREATE TABLE public.item (
    id integer NOT NULL,
    name text NOT NULL,
    price integer,
    cost integer,
    CONSTRAINT paid CHECK ((price > 0))
);
CREATE TABLE public.owner (
    id integer NOT NULL,
    name text
);
CREATE TABLE public.ping (
    id bigint NOT NULL,
    note text
);
CREATE TABLE public.region (
    id integer NOT NULL,
    name text NOT NULL
);
CREATE TABLE public.route (
    driver text NOT NULL,
    region_id integer NOT NULL
);
CREATE TABLE public.satchel_blocks (
    tbl bigint NOT NULL,
    name text NOT NULL,
    next bigint NOT NULL,
    stop bigint NOT NULL
);
CREATE TABLE public.satchel_capture (
    name text NOT NULL,
    state text NOT NULL
);
CREATE TABLE public.satchel_conflicts (
    at bigint NOT NULL,
    node text NOT NULL,
    rule text NOT NULL,
    data text NOT NULL
);
CREATE SEQUENCE public.satchel_counter_4
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;
CREATE SEQUENCE public.satchel_counter_6
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;
CREATE TABLE public.satchel_counters (
    name text NOT NULL,
    n bigint NOT NULL
);
CREATE TABLE public.satchel_cycles (
    number bigint NOT NULL,
    at bigint NOT NULL,
    data text NOT NULL
);
CREATE TABLE public.satchel_digests (
    node bigint NOT NULL,
    incarnation bigint NOT NULL,
    last bigint NOT NULL,
    cycle bigint NOT NULL,
    digests bytea NOT NULL
);
CREATE TABLE public.satchel_edits (
    cycle bigint NOT NULL,
    tbl bigint NOT NULL,
    part bigint NOT NULL,
    edits bytea NOT NULL
);
CREATE TABLE public.satchel_files (
    node bigint NOT NULL,
    incarnation bigint NOT NULL,
    cycle bigint NOT NULL,
    id bigint NOT NULL,
    name text NOT NULL,
    notice bigint NOT NULL,
    delivered bigint NOT NULL,
    content bytea NOT NULL
);
CREATE TABLE public.satchel_incarnations (
    node bigint NOT NULL,
    id bigint NOT NULL,
    due bigint NOT NULL,
    data text NOT NULL
);
CREATE TABLE public.satchel_lapses (
    name text NOT NULL
);
CREATE TABLE public.satchel_litter (
    name text NOT NULL
);
CREATE TABLE public.satchel_log_1 (
    seq bigint NOT NULL,
    writer bigint NOT NULL,
    changed bigint,
    xact bigint,
    op smallint NOT NULL,
    was text,
    became text,
    c0 text COLLATE pg_catalog."C"
);
CREATE TABLE public.satchel_log_10 (
    seq bigint NOT NULL,
    writer bigint NOT NULL,
    changed bigint,
    xact bigint,
    op smallint NOT NULL,
    was text,
    became text,
    c0 text COLLATE pg_catalog."C",
    c1 text COLLATE pg_catalog."C"
);
CREATE TABLE public.satchel_log_2 (
    seq bigint NOT NULL,
    writer bigint NOT NULL,
    changed bigint,
    xact bigint,
    op smallint NOT NULL,
    was text,
    became text,
    c0 text COLLATE pg_catalog."C"
);
CREATE TABLE public.satchel_log_3 (
    seq bigint NOT NULL,
    writer bigint NOT NULL,
    changed bigint,
    xact bigint,
    op smallint NOT NULL,
    was text,
    became text,
    c0 text COLLATE pg_catalog."C"
);
CREATE TABLE public.satchel_log_4 (
    seq bigint NOT NULL,
    writer bigint NOT NULL,
    changed bigint,
    xact bigint,
    op smallint NOT NULL,
    was text,
    became text,
    c0 text COLLATE pg_catalog."C",
    c10 text COLLATE pg_catalog."C",
    c1 text COLLATE pg_catalog."C",
    c2 text COLLATE pg_catalog."C"
);
CREATE TABLE public.satchel_log_5 (
    seq bigint NOT NULL,
    writer bigint NOT NULL,
    changed bigint,
    xact bigint,
    op smallint NOT NULL,
    was text,
    became text,
    c0 text COLLATE pg_catalog."C",
    c1 text COLLATE pg_catalog."C"
);
CREATE TABLE public.satchel_log_6 (
    seq bigint NOT NULL,
    writer bigint NOT NULL,
    changed bigint,
    xact bigint,
    op smallint NOT NULL,
    was text,
    became text,
    c0 text COLLATE pg_catalog."C"
);
CREATE TABLE public.satchel_log_7 (
    seq bigint NOT NULL,
    writer bigint NOT NULL,
    changed bigint,
    xact bigint,
    op smallint NOT NULL,
    was text,
    became text,
    c0 text COLLATE pg_catalog."C",
    c1 text COLLATE pg_catalog."C"
);
CREATE TABLE public.satchel_log_8 (
    seq bigint NOT NULL,
    writer bigint NOT NULL,
    changed bigint,
    xact bigint,
    op smallint NOT NULL,
    was text,
    became text,
    c1 text COLLATE pg_catalog."C",
    c2 text COLLATE pg_catalog."C"
);
CREATE TABLE public.satchel_log_9 (
    seq bigint NOT NULL,
    writer bigint NOT NULL,
    changed bigint,
    xact bigint,
    op smallint NOT NULL,
    was text,
    became text,
    c0 text COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.satchel_log_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE public.satchel_losses (
    subject text NOT NULL,
    key bytea NOT NULL,
    cycle bigint NOT NULL,
    rights bigint NOT NULL,
    nodes bytea NOT NULL
);
CREATE TABLE public.satchel_meta (
    name text NOT NULL,
    data text NOT NULL
);
CREATE TABLE public.satchel_new_keys (
    node bigint NOT NULL,
    cycle bigint NOT NULL,
    data text NOT NULL
);
CREATE VIEW public.satchel_next_id AS
 SELECT ids.name,
    ids.id
   FROM ( SELECT tables.name,
            public.satchel_next_id(tables.tbl) AS id
           FROM ( SELECT DISTINCT satchel_blocks.tbl,
                    satchel_blocks.name
                   FROM public.satchel_blocks
                UNION ALL
                 SELECT 5,
                    'visit'::text
                  WHERE (NOT (EXISTS ( SELECT
                           FROM public.satchel_blocks
                          WHERE (satchel_blocks.tbl = 5))))) tables) ids
  WHERE (ids.id IS NOT NULL);
CREATE TABLE public.satchel_nodes (
    id bigint NOT NULL,
    name text NOT NULL,
    state text NOT NULL,
    data text NOT NULL
);
CREATE TABLE public.satchel_notices (
    node bigint NOT NULL,
    id bigint NOT NULL,
    cycle bigint NOT NULL,
    data text NOT NULL
);
CREATE TABLE public.satchel_pairs (
    list text NOT NULL,
    value bytea NOT NULL,
    nodes bytea NOT NULL
);
CREATE TABLE public.satchel_params (
    node text NOT NULL,
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.satchel_past_pairs (
    cycle bigint NOT NULL,
    list text NOT NULL,
    value bytea NOT NULL,
    nodes bytea NOT NULL
);
CREATE TABLE public.satchel_query_visits (
    shop_id integer NOT NULL,
    total bigint
);
COMMENT ON TABLE public.satchel_query_visits IS 'The rows of a query: "shop_id" integer, "total" bigint, PRIMARY KEY ("shop_id")';
CREATE TABLE public.satchel_reject_parts (
    reject bigint NOT NULL,
    part bigint NOT NULL,
    content bytea NOT NULL
);
CREATE TABLE public.satchel_rejects (
    id bigint NOT NULL,
    node text NOT NULL,
    state text NOT NULL,
    kind text NOT NULL,
    created bigint NOT NULL,
    cycle bigint NOT NULL,
    data text NOT NULL
);
CREATE TABLE public.satchel_requests (
    id bigint NOT NULL,
    node text NOT NULL,
    name text NOT NULL,
    args text,
    state text DEFAULT 'pending'::text NOT NULL,
    result text,
    call bigint
);
CREATE SEQUENCE public.satchel_requests_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.satchel_requests_id_seq OWNED BY public.satchel_requests.id;
CREATE TABLE public.satchel_segment_uses (
    file text NOT NULL,
    segment text NOT NULL
);
CREATE TABLE public.satchel_segments (
    name text NOT NULL,
    part bigint NOT NULL,
    content bytea NOT NULL
);
CREATE TABLE public.satchel_touched (
    name text NOT NULL
);
CREATE TABLE public.till (
    shop integer NOT NULL,
    day integer NOT NULL,
    cash integer
);
CREATE TABLE public.visit (
    id integer NOT NULL,
    shop_id integer NOT NULL,
    note text,
    photo bytea,
    ping_id bigint
);
CREATE SEQUENCE public.visit_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.visit_id_seq OWNED BY public.visit.id;
ALTER TABLE ONLY public.satchel_requests ALTER COLUMN id SET DEFAULT nextval('public.satchel_requests_id_seq'::regclass);
ALTER TABLE ONLY public.visit ALTER COLUMN id SET DEFAULT nextval('public.visit_id_seq'::regclass);
INSERT INTO books.tariff VALUES
	(4.00, 'a', 'low', 'day', NULL),
	(6.00, 'b', 'high', 'night', NULL);
INSERT INTO public.cover VALUES
	('busy', 12),
	('copied', 12);
INSERT INTO public.item VALUES
	(2, 'milk', 4, 1),
	(100, 'item 7919000000000000', 1, 1),
	(101, 'item 8406178072609319', 1, 1),
	(102, 'item 8918080198151616', 1, 1),
	(103, 'item 9455700136213151', 1, 1),
	(104, 'item 10020061307469824', 1, 1),
	(105, 'item 10612217378109375', 1, 1),
	(106, 'item 11233252849955264', 1, 1),
	(107, 'item 11884283656292231', 1, 1),
	(108, 'item 12566457763393536', 1, 1),
	(109, 'item 13280955777749879', 1, 1),
	(110, 'item 14028991559000000', 1, 1),
	(111, 'item 14811812838562959', 1, 1),
	(112, 'item 15630701843972096', 1, 1),
	(113, 'item 16486975928910671', 1, 1),
	(114, 'item 17381988208949184', 1, 1),
	(115, 'item 18317128202984375', 1, 1),
	(116, 'item 19293822480379904', 1, 1),
	(117, 'item 20313535313808711', 1, 1),
	(118, 'item 21377769337797056', 1, 1),
	(119, 'item 22488066212970239', 1, 1),
	(120, 'item 23646007296000000', 1, 1),
	(121, 'item 24853214315253599', 1, 1),
	(122, 'item 26111350052144576', 1, 1),
	(123, 'item 27422119028185191', 1, 1),
	(124, 'item 28787268197740544', 1, 1),
	(125, 'item 30208587646484375', 1, 1),
	(126, 'item 31687911295556544', 1, 1),
	(127, 'item 33227117611422191', 1, 1),
	(128, 'item 34828130321432576', 1, 1),
	(129, 'item 36492919135087599', 1, 1),
	(130, 'item 38223500471000000', 1, 1),
	(131, 'item 40021938189561239', 1, 1),
	(132, 'item 41890344331309056', 1, 1),
	(133, 'item 43830879860996711', 1, 1),
	(134, 'item 45845755417363904', 1, 1),
	(135, 'item 47937232068609375', 1, 1),
	(136, 'item 50107622073565184', 1, 1),
	(137, 'item 52359289648572671', 1, 1),
	(138, 'item 54694651740060096', 1, 1),
	(139, 'item 57116178802821959', 1, 1),
	(140, 'item 59626395584000000', 1, 1),
	(141, 'item 62227881912765879', 1, 1),
	(142, 'item 64923273495705536', 1, 1),
	(143, 'item 67715262717905231', 1, 1),
	(144, 'item 70606599449739264', 1, 1),
	(145, 'item 73600091859359375', 1, 1),
	(146, 'item 76698607230885824', 1, 1),
	(147, 'item 79905072788300151', 1, 1),
	(148, 'item 83222476525039616', 1, 1),
	(149, 'item 86653868039293319', 1, 1),
	(150, 'item 90202359375000000', 1, 1),
	(151, 'item 93871125868547519', 1, 1),
	(152, 'item 97663407001174016', 1, 1),
	(153, 'item 101582507257070751', 1, 1),
	(154, 'item 105631796987186624', 1, 1),
	(155, 'item 109814713278734375', 1, 1),
	(156, 'item 114134760830398464', 1, 1),
	(157, 'item 118595512833244631', 1, 1),
	(158, 'item 123200611857331136', 1, 1),
	(159, 'item 127953770744021679', 1, 1),
	(160, 'item 132858773504000000', 1, 1),
	(161, 'item 137919476220986159', 1, 1),
	(162, 'item 143139807961154496', 1, 1),
	(163, 'item 148523771688253271', 1, 1),
	(164, 'item 154075445184425984', 1, 1),
	(165, 'item 159798981976734375', 1, 1),
	(166, 'item 165698612269383104', 1, 1),
	(167, 'item 171778643881646111', 1, 1),
	(168, 'item 178043463191494656', 1, 1),
	(169, 'item 184497536084927039', 1, 1),
	(170, 'item 191145408911000000', 1, 1),
	(171, 'item 197991709442561799', 1, 1),
	(172, 'item 205041147842686976', 1, 1),
	(173, 'item 212298517636812791', 1, 1),
	(174, 'item 219768696690577344', 1, 1),
	(175, 'item 227456648193359375', 1, 1),
	(176, 'item 235367421647519744', 1, 1),
	(177, 'item 243506153863344591', 1, 1),
	(178, 'item 251878069959690176', 1, 1),
	(179, 'item 260488484370329399', 1, 1),
	(180, 'item 269342801856000000', 1, 1),
	(181, 'item 278446518522154439', 1, 1),
	(182, 'item 287805222842411456', 1, 1),
	(183, 'item 297424596687709311', 1, 1),
	(184, 'item 307310416361160704', 1, 1),
	(185, 'item 317468553638609375', 1, 1),
	(186, 'item 327904976814888384', 1, 1),
	(187, 'item 338625751755780071', 1, 1),
	(188, 'item 349637042955677696', 1, 1),
	(189, 'item 360945114600948759', 1, 1),
	(190, 'item 372556331639000000', 1, 1),
	(191, 'item 384477160853044079', 1, 1),
	(192, 'item 396714171942567936', 1, 1),
	(193, 'item 409274038609502831', 1, 1),
	(194, 'item 422163539650096064', 1, 1),
	(195, 'item 435389560052484375', 1, 1),
	(196, 'item 448959092099969024', 1, 1),
	(197, 'item 462879236479992551', 1, 1),
	(198, 'item 477157203398817216', 1, 1),
	(199, 'item 491800313701905119', 1, 1),
	(200, 'item 506816000000000000', 1, 1),
	(201, 'item 522211807800910719', 1, 1),
	(202, 'item 537995396646996416', 1, 1),
	(203, 'item 554174541258353351', 1, 1),
	(204, 'item 570757132681703424', 1, 1),
	(205, 'item 587751179444984375', 1, 1),
	(206, 'item 605164808717641664', 1, 1),
	(207, 'item 623006267476622031', 1, 1),
	(208, 'item 641283923678068736', 1, 1),
	(209, 'item 660006267434718479', 1, 1),
	(210, 'item 679181912199000000', 1, 1),
	(211, 'item 698819595951834359', 1, 1),
	(212, 'item 718928182397136896', 1, 1),
	(213, 'item 739516662162020871', 1, 1),
	(214, 'item 760594154002702784', 1, 1),
	(215, 'item 782169906016109375', 1, 1),
	(216, 'item 804253296857186304', 1, 1),
	(217, 'item 826853836961908511', 1, 1),
	(218, 'item 849981169775992256', 1, 1),
	(219, 'item 873645072989308839', 1, 1),
	(220, 'item 897855459776000000', 1, 1),
	(221, 'item 922622380040294999', 1, 1),
	(222, 'item 947956021668029376', 1, 1),
	(223, 'item 973866711783865391', 1, 1),
	(224, 'item 364918014214141', 1, 1),
	(225, 'item 27461249755859372', 1, 1),
	(226, 'item 55166459450282941', 1, 1),
	(227, 'item 83491443863691988', 1, 1),
	(228, 'item 112447245372747773', 1, 1),
	(229, 'item 142045053255996196', 1, 1),
	(230, 'item 172296204990999997', 1, 1),
	(231, 'item 203212187557172636', 1, 1),
	(232, 'item 234804638744313853', 1, 1),
	(233, 'item 267085348466846908', 1, 1),
	(234, 'item 300066260083757501', 1, 1),
	(235, 'item 333759471724234372', 1, 1),
	(236, 'item 368177237619011581', 1, 1),
	(237, 'item 403331969437412468', 1, 1),
	(238, 'item 439236237630095293', 1, 1),
	(239, 'item 475902772777500556', 1, 1),
	(240, 'item 513344466943999997', 1, 1),
	(241, 'item 551574375037747276', 1, 1),
	(242, 'item 590605716176230333', 1, 1),
	(243, 'item 630451875057525428', 1, 1),
	(244, 'item 671126403337252861', 1, 1),
	(245, 'item 712643021011234372', 1, 1),
	(246, 'item 755015617803852221', 1, 1),
	(247, 'item 798258254562109948', 1, 1),
	(248, 'item 842385164655394813', 1, 1),
	(249, 'item 887410755380941916', 1, 1),
	(250, 'item 933349609374999997', 1, 1),
	(251, 'item 980216486029698916', 1, 1),
	(252, 'item 28026322915618810', 1, 1),
	(253, 'item 76794237210060945', 1, 1),
	(254, 'item 126535527131020218', 1, 1),
	(255, 'item 177265673376859369', 1, 1),
	(256, 'item 229000340571684858', 1, 1),
	(257, 'item 281755378716424425', 1, 1),
	(258, 'item 335546824645606330', 1, 1),
	(259, 'item 390390903489840273', 1, 1),
	(260, 'item 446304030143999994', 1, 1),
	(261, 'item 503302810741107553', 1, 1),
	(262, 'item 561404044131919290', 1, 1),
	(263, 'item 620624723370213465', 1, 1),
	(264, 'item 680982037203779578', 1, 1),
	(265, 'item 742493371571109369', 1, 1),
	(266, 'item 805176311103789498', 1, 1),
	(267, 'item 869048640634595905', 1, 1),
	(268, 'item 934128346711289850', 1, 1),
	(269, 'item 433619116115630', 1, 1),
	(270, 'item 67982852390999991', 1, 1),
	(271, 'item 136794647368453190', 1, 1),
	(272, 'item 206887812708171767', 1, 1),
	(273, 'item 278281366439342982', 1, 1),
	(274, 'item 350994537508650935', 1, 1),
	(275, 'item 425046767333984366', 1, 1),
	(276, 'item 500457711363846135', 1, 1),
	(277, 'item 577247240642464382', 1, 1),
	(278, 'item 655435443380605367', 1, 1),
	(279, 'item 735042626532087990', 1, 1),
	(280, 'item 816089317375999991', 1, 1),
	(281, 'item 898596265104615830', 1, 1),
	(282, 'item 982584442417016247', 1, 1),
	(283, 'item 68075047118409499', 1, 1),
	(284, 'item 155089503725154292', 1, 1),
	(285, 'item 243649465075484363', 1, 1),
	(286, 'item 333776813945934772', 1, 1),
	(287, 'item 425493664673469859', 1, 1),
	(288, 'item 518822364783312884', 1, 1),
	(289, 'item 613785496622477347', 1, 1),
	(290, 'item 710405878998999988', 1, 1),
	(291, 'item 808706568826875467', 1, 1),
	(292, 'item 908710862776692724', 1, 1),
	(293, 'item 10442298931973016', 1, 1),
	(294, 'item 113924658451209649', 1, 1),
	(295, 'item 219181967235609360', 1, 1),
	(296, 'item 326238497602535409', 1, 1),
	(297, 'item 435118769964652336', 1, 1),
	(298, 'item 545847554514772401', 1, 1),
	(1, 'bread', 8, 1),
	(3, 'eggs', 5, 2);
INSERT INTO public.owner VALUES
	(1, 'Ames'),
	(2, 'Birch'),
	(3, 'Cole');
INSERT INTO public.ping VALUES
	(1, 'the hub''s'),
	(4295279296, 'renumbered long ago'),
	(4296059297, 'renumbered lately');
INSERT INTO public.region VALUES
	(1, 'region 1'),
	(2, 'region 2'),
	(3, 'region 3'),
	(4, 'region 4'),
	(5, 'region 5'),
	(6, 'region 6'),
	(7, 'region 7'),
	(8, 'region 8'),
	(9, 'region 9'),
	(10, 'region 10'),
	(11, 'region 11'),
	(12, 'region 12');
INSERT INTO public.route VALUES
	('rejected', 1),
	('busy', 2),
	('copied', 3),
	('lapsed', 4),
	('refusing', 5),
	('paused', 6),
	('stopped', 7),
	('silent', 8),
	('ahead', 9),
	('revoked', 11),
	('replaced', 12),
	('behind', 11);
INSERT INTO public.satchel_blocks VALUES
	(4, 'shop', 1020123, 1044123),
	(5, 'visit', 1019997, 1043997),
	(6, 'ping', 4295987297, 4296011297);
INSERT INTO public.satchel_capture VALUES
	('satchel_capture_1', '{"OID":1016862,"Name":"region","Members":[{"Name":"public.region","Version":"1016862{}","File":1016862,"Leaf":true}],"Elders":[],"Columns":[{"Name":"id","Type":"integer","Version":"1177 52","Number":1,"Labels":[]},{"Name":"name","Type":"text","Version":"1177 52","Number":2,"Labels":[]}],"Triggers":["1017147 1177","1017148 1177","1017149 1177","1017150 1177"],"PerRow":false,"Digest":"4e63a793d7ce3047"}'),
	('satchel_capture_2', '{"OID":1016846,"Name":"item","Members":[{"Name":"public.item","Version":"1016846{}","File":1016846,"Leaf":true}],"Elders":[],"Columns":[{"Name":"id","Type":"integer","Version":"1177 36","Number":1,"Labels":[]},{"Name":"name","Type":"text","Version":"1177 36","Number":2,"Labels":[]},{"Name":"price","Type":"integer","Version":"1177 36","Number":3,"Labels":[]},{"Name":"cost","Type":"integer","Version":"1177 36","Number":4,"Labels":[]}],"Triggers":["1017151 1177","1017152 1177","1017153 1177","1017154 1177"],"PerRow":false,"Digest":"3f2968a918c87f65"}'),
	('satchel_capture_4', '{"OID":1016833,"Name":"shop","Members":[{"Name":"public.shop","Version":"1016833{}","File":1016833,"Leaf":true}],"Elders":[],"Columns":[{"Name":"id","Type":"integer","Version":"1177 27","Number":1,"Labels":[]},{"Name":"region_id","Type":"integer","Version":"1177 27","Number":2,"Labels":[]},{"Name":"owner_id","Type":"integer","Version":"1177 27","Number":3,"Labels":[]},{"Name":"name","Type":"text","Version":"1177 27","Number":4,"Labels":[]},{"Name":"town","Type":"text","Version":"1177 27","Number":5,"Labels":[]},{"Name":"phone","Type":"text","Version":"1177 27","Number":6,"Labels":[]},{"Name":"credit","Type":"integer","Version":"1177 28","Number":7,"Labels":[]},{"Name":"owed","Type":"integer","Version":"1177 28","Number":8,"Labels":[]},{"Name":"seen","Type":"text","Version":"1177 27","Number":9,"Labels":[]},{"Name":"closed","Type":"integer","Version":"1177 28","Number":10,"Labels":[]}],"Triggers":["1017159 1177","1017160 1177","1017161 1177","1017162 1177"],"PerRow":false,"Digest":"87628356c6b436df"}'),
	('satchel_capture_3', '{"OID":1016852,"Name":"owner","Members":[{"Name":"public.owner","Version":"1016852{}","File":1016852,"Leaf":true}],"Elders":[],"Columns":[{"Name":"id","Type":"integer","Version":"1177 42","Number":1,"Labels":[]},{"Name":"name","Type":"text","Version":"1177 42","Number":2,"Labels":[]}],"Triggers":["1017155 1177","1017156 1177","1017157 1177","1017158 1177"],"PerRow":false,"Digest":"dc02ebce3bc06cd0"}'),
	('satchel_capture_5', '{"OID":1017058,"Name":"visit","Members":[{"Name":"public.visit","Version":"1017058{}","File":1017058,"Leaf":true}],"Elders":[],"Columns":[{"Name":"id","Type":"integer","Version":"1177 256","Number":1,"Labels":[]},{"Name":"shop_id","Type":"integer","Version":"1177 247","Number":2,"Labels":[]},{"Name":"note","Type":"text","Version":"1177 247","Number":3,"Labels":[]},{"Name":"photo","Type":"bytea","Version":"1177 247","Number":4,"Labels":[]},{"Name":"ping_id","Type":"bigint","Version":"1177 247","Number":5,"Labels":[]}],"Triggers":["1017163 1177","1017164 1177","1017165 1177","1017166 1177"],"PerRow":false,"Digest":"0fd537d52b2347e4"}'),
	('satchel_capture_6', '{"OID":1016857,"Name":"ping","Members":[{"Name":"public.ping","Version":"1016857{}","File":1016857,"Leaf":true}],"Elders":[],"Columns":[{"Name":"id","Type":"bigint","Version":"1177 47","Number":1,"Labels":[]},{"Name":"note","Type":"text","Version":"1177 47","Number":2,"Labels":[]}],"Triggers":["1017167 1177","1017168 1177","1017169 1177","1017170 1177"],"PerRow":false,"Digest":"c2733a4f69e8d65b"}'),
	('satchel_capture_7', '{"OID":1017055,"Name":"till","Members":[{"Name":"public.till","Version":"1017055{}","File":1017055,"Leaf":true}],"Elders":[],"Columns":[{"Name":"shop","Type":"integer","Version":"1177 246","Number":1,"Labels":[]},{"Name":"day","Type":"integer","Version":"1177 246","Number":2,"Labels":[]},{"Name":"cash","Type":"integer","Version":"1177 246","Number":3,"Labels":[]}],"Triggers":["1017171 1177","1017172 1177"],"PerRow":true,"Digest":"28237ff161d6601f"}'),
	('satchel_capture_8', '{"OID":1016823,"Name":"books.tariff","Members":[{"Name":"books.tariff","Version":"1016823{1177}","File":1016823,"Leaf":true}],"Elders":["books.priced"],"Columns":[{"Name":"amount","Type":"numeric","Version":"1177 16","Number":1,"Labels":[]},{"Name":"code","Type":"text","Version":"1177 16","Number":2,"Labels":[]},{"Name":"band","Type":"band","Version":"1177 16","Number":3,"Labels":["low","high"]},{"Name":"label","Type":"text","Version":"1177 16","Number":4,"Labels":[]},{"Name":"cost","Type":"point","Version":"1177 16","Number":5,"Labels":[]}],"Triggers":["1017145 1177","1017146 1177"],"PerRow":true,"Digest":"1987505167469e1f"}'),
	('satchel_capture_9', '{"OID":1017020,"Name":"satchel_query_visits","Members":[{"Name":"public.satchel_query_visits","Version":"1017020{}","File":1017020,"Leaf":true}],"Elders":[],"Columns":[{"Name":"shop_id","Type":"integer","Version":"1177 210","Number":1,"Labels":[]},{"Name":"total","Type":"bigint","Version":"1177 210","Number":2,"Labels":[]}],"Triggers":["1017173 1177","1017174 1177","1017175 1177","1017176 1177"],"PerRow":false,"Digest":"f8ad9dd359808b9f"}'),
	('satchel_capture_10', '{"OID":1016828,"Name":"cover","Members":[{"Name":"public.cover","Version":"1016828{}","File":1016828,"Leaf":true}],"Elders":[],"Columns":[{"Name":"driver","Type":"text","Version":"1177 22","Number":1,"Labels":[]},{"Name":"shop_id","Type":"integer","Version":"1177 22","Number":2,"Labels":[]}],"Triggers":["1017210 1233","1017211 1233","1017212 1233","1017213 1233"],"PerRow":false,"Digest":"a63f31341d85e17b"}'),
	('satchel_watch_39b747271ddd295b', '{"OID":1016867,"Name":"route","Members":[{"Name":"public.route","Version":"1016867{}","File":1016867,"Leaf":true}],"Elders":[],"Columns":[{"Name":"driver","Type":"text","Version":"1177 57","Number":1,"Labels":[]},{"Name":"region_id","Type":"integer","Version":"1177 57","Number":2,"Labels":[]}],"Triggers":["1017177 1177"],"PerRow":false,"Digest":"ffd6cc0b01572777"}'),
	('satchel_watch_f18861dcdea5eb15', '{"OID":1016828,"Name":"cover","Members":[{"Name":"public.cover","Version":"1016828{}","File":1016828,"Leaf":true}],"Elders":[],"Columns":[{"Name":"driver","Type":"text","Version":"1177 22","Number":1,"Labels":[]},{"Name":"shop_id","Type":"integer","Version":"1177 22","Number":2,"Labels":[]}],"Triggers":["1017179 1177"],"PerRow":false,"Digest":"81c187ffc9646cd6"}'),
	('satchel_watch_7e58c735db0b8409', '{"OID":1017058,"Name":"visit","Members":[{"Name":"public.visit","Version":"1017058{}","File":1017058,"Leaf":true}],"Elders":[],"Columns":[{"Name":"id","Type":"integer","Version":"1177 256","Number":1,"Labels":[]},{"Name":"shop_id","Type":"integer","Version":"1177 247","Number":2,"Labels":[]},{"Name":"note","Type":"text","Version":"1177 247","Number":3,"Labels":[]},{"Name":"photo","Type":"bytea","Version":"1177 247","Number":4,"Labels":[]},{"Name":"ping_id","Type":"bigint","Version":"1177 247","Number":5,"Labels":[]}],"Triggers":["1017178 1177"],"PerRow":false,"Digest":"70c974d8ae6599f3"}');
INSERT INTO public.satchel_conflicts VALUES
	(1798977606365, 'rejected', 'sql', '{"at":"2027-01-03T12:00:06.365538387Z","node":"rejected","table":"shop","key":[11],"column":"phone","rule":"sql","base":null,"hub":"hub","incoming":"node","result":"node","lost":["hub"]}'),
	(1798977606365, 'rejected', 'max', '{"at":"2027-01-03T12:00:06.36554016Z","node":"rejected","table":"shop","key":[11],"column":"seen","rule":"max","base":null,"hub":"2","incoming":"1","result":"2","lost":["1"]}'),
	(1798977607029, 'rejected', 'prefer node', '{"at":"2027-01-03T12:00:07.029189189Z","node":"rejected","table":"shop","key":[11],"column":"town","rule":"prefer node","base":"town","hub":"the hub''s","incoming":"the node''s","result":"the node''s","lost":["the hub''s"]}');
INSERT INTO public.satchel_counters VALUES
	('rejects', 19),
	('nodes', 15),
	('keys 4', 1092123),
	('keys 5', 1091997),
	('registry', 17),
	('keys 6', 4296059298);
INSERT INTO public.satchel_cycles VALUES
	(15, 1798977603525, '{"Number":15,"ID":2205472841,"At":"2027-01-03T12:00:03.525736593Z","Duration":6081573,"Up":{},"Rows":1,"Files":11,"Bytes":1094}'),
	(16, 1798977604477, '{"Number":16,"ID":445290999,"At":"2027-01-03T12:00:04.477299689Z","Duration":10992502,"Up":{},"Rows":1,"Files":11,"Bytes":1094}'),
	(17, 1798977606327, '{"Number":17,"ID":598300187,"At":"2027-01-03T12:00:06.32709488Z","Duration":27788827,"Up":{},"Rows":5,"Files":11,"Bytes":12371}'),
	(18, 1798977606412, '{"Number":18,"ID":51467460,"At":"2027-01-03T12:00:06.412148597Z","Duration":14704001,"Up":{"Files":1,"Transactions":13,"Changes":15,"Rejects":11,"Bytes":437},"Rows":1,"Files":1,"Bytes":1075}'),
	(19, 1798977607284, '{"Number":19,"ID":2405093257,"At":"2027-01-03T12:00:07.284388662Z","Duration":25775873,"Up":{},"Rows":3,"Files":2,"Bytes":874}'),
	(20, 1798977607606, '{"Number":20,"ID":250932945,"At":"2027-01-03T12:00:07.606251909Z","Duration":2418816,"Up":{"Files":1,"Bytes":170},"Rows":0,"Files":1,"Bytes":86}'),
	(21, 1798977608006, '{"Number":21,"ID":4006978677,"At":"2027-01-03T12:00:08.006831698Z","Duration":5718203,"Up":{"Files":1,"Transactions":1,"Changes":1,"Bytes":126},"Rows":2,"Files":1,"Bytes":130}'),
	(22, 1798977608437, '{"Number":22,"ID":4255602843,"At":"2027-01-03T12:00:08.43771956Z","Duration":7698135,"Up":{"Files":1,"Transactions":1,"Changes":2,"Bytes":147},"Rows":3,"Files":1,"Bytes":157}'),
	(23, 1798977609202, '{"Number":23,"ID":868372925,"At":"2027-01-03T12:00:09.202187168Z","Duration":20310615,"Up":{"Files":2,"Transactions":2,"Changes":2,"Rejects":1,"Bytes":272},"Rows":0,"Files":2,"Bytes":2095}'),
	(24, 1798977609426, '{"Number":24,"ID":1748652319,"At":"2027-01-03T12:00:09.426692806Z","Duration":2476604,"Up":{},"Rows":0,"Files":1,"Bytes":88}'),
	(25, 1798977610349, '{"Number":25,"ID":3308137866,"At":"2027-01-03T12:00:10.349338328Z","Duration":11357116,"Up":{"Files":1,"Bytes":114},"Rows":1,"Files":1,"Bytes":241}'),
	(26, 1798977610618, '{"Number":26,"ID":2043734465,"At":"2027-01-03T12:00:10.618080485Z","Duration":9282016,"Up":{"Files":1,"Rejects":1,"Bytes":280},"Rows":0,"Files":1,"Bytes":540}'),
	(27, 1798977611201, '{"Number":27,"ID":2155770583,"At":"2027-01-03T12:00:11.201819994Z","Duration":3601373,"Up":{"Files":1,"Bytes":123},"Rows":0,"Files":1,"Bytes":369}'),
	(28, 1798977611759, '{"Number":28,"ID":781178562,"At":"2027-01-03T12:00:11.759877415Z","Duration":7351545,"Up":{"Files":1,"Bytes":114},"Rows":2,"Files":1,"Bytes":242}'),
	(29, 1798977612020, '{"Number":29,"ID":3102077149,"At":"2027-01-03T12:00:12.020633267Z","Duration":9975254,"Up":{"Files":1,"Rejects":1,"Bytes":289},"Rows":0,"Files":1,"Bytes":552}'),
	(30, 1798977612376, '{"Number":30,"ID":1419219433,"At":"2027-01-03T12:00:12.376469858Z","Duration":5087460,"Up":{"Files":1,"Bytes":123},"Rows":0,"Files":1,"Bytes":296}'),
	(31, 1798977612655, '{"Number":31,"ID":1654513837,"At":"2027-01-03T12:00:12.655720189Z","Duration":2407274,"Up":{"Files":1,"Bytes":274},"Rows":0,"Files":1,"Bytes":90}'),
	(32, 1798977613173, '{"Number":32,"ID":953162291,"At":"2027-01-03T12:00:13.173647762Z","Duration":10994506,"Up":{"Files":1,"Bytes":113},"Rows":0,"Files":1,"Bytes":220}'),
	(33, 1798977613504, '{"Number":33,"ID":3577126194,"At":"2027-01-03T12:00:13.504490426Z","Duration":10420661,"Up":{"Files":1,"Bytes":145},"Rows":0,"Files":1,"Bytes":285}'),
	(34, 1798977613819, '{"Number":34,"ID":3850501162,"At":"2027-01-03T12:00:13.819300045Z","Duration":3215158,"Up":{"Files":1,"Rejects":1,"Bytes":201},"Rows":0,"Files":1,"Bytes":331}'),
	(35, 1798977614486, '{"Number":35,"ID":2376209349,"At":"2027-01-03T12:00:14.486966809Z","Duration":4890841,"Up":{},"Rows":0,"Files":1,"Bytes":223}'),
	(36, 1798977614766, '{"Number":36,"ID":1029378815,"At":"2027-01-03T12:00:14.766220847Z","Duration":2294312,"Up":{"Files":1,"Bytes":113},"Rows":0,"Files":1,"Bytes":89}'),
	(37, 1798977615588, '{"Number":37,"ID":2537486464,"At":"2027-01-03T12:00:15.588837342Z","Duration":4936466,"Up":{"Files":1,"Transactions":1,"Changes":1,"Bytes":130},"Rows":2,"Files":1,"Bytes":134}'),
	(38, 1798977615671, '{"Number":38,"ID":1490227694,"At":"2027-01-03T12:00:15.671251389Z","Duration":22457861,"Up":{},"Rows":19,"Files":0,"Bytes":0}'),
	(39, 1798977615873, '{"Number":39,"ID":3926884394,"At":"2027-01-03T12:00:15.87310455Z","Duration":5944757,"Up":{"Files":1,"Bytes":114},"Rows":1,"Files":1,"Bytes":244}'),
	(40, 1798977615971, '{"Number":40,"ID":2263351774,"At":"2027-01-03T12:00:15.97123638Z","Duration":5048196,"Up":{"Files":1,"Rejects":1,"Bytes":280},"Rows":0,"Files":1,"Bytes":544}'),
	(41, 1798977616063, '{"Number":41,"ID":4195504209,"At":"2027-01-03T12:00:16.063016861Z","Duration":3928827,"Up":{"Files":1,"Bytes":123},"Rows":2,"Files":1,"Bytes":110}'),
	(42, 1798977616092, '{"Number":42,"ID":3737993334,"At":"2027-01-03T12:00:16.092081802Z","Duration":3749530,"Up":{},"Rows":0,"Files":1,"Bytes":284}'),
	(43, 1798977616168, '{"Number":43,"ID":2781365722,"At":"2027-01-03T12:00:16.168042408Z","Duration":5125721,"Up":{"Files":2,"Bytes":473},"Rows":0,"Files":1,"Bytes":1648}'),
	(44, 1798977616250, '{"Number":44,"ID":548003772,"At":"2027-01-03T12:00:16.250371165Z","Duration":3195002,"Up":{"Files":1,"Bytes":116},"Rows":0,"Files":1,"Bytes":368}'),
	(45, 1798977616888, '{"Number":45,"ID":999998891,"At":"2027-01-03T12:00:16.888347385Z","Duration":5758658,"Up":{},"Rows":2,"Files":1,"Bytes":123}'),
	(46, 1798977616962, '{"Number":46,"ID":677040471,"At":"2027-01-03T12:00:16.96274494Z","Duration":3223906,"Up":{"Files":1,"Transactions":2,"Changes":2,"Rejects":2,"Bytes":168},"Rows":0,"Files":1,"Bytes":406}'),
	(47, 1799064017162, '{"Number":47,"ID":1224776736,"At":"2027-01-04T12:00:17.162893615Z","Duration":21885138,"Up":{"Files":1,"Transactions":2,"Changes":2,"Rejects":1,"Bytes":112},"Rows":3,"Files":3,"Bytes":2101}'),
	(48, 1799064017248, '{"Number":48,"ID":1054170163,"At":"2027-01-04T12:00:17.248707267Z","Duration":15012771,"Up":{},"Rows":200,"Files":11,"Bytes":22416}'),
	(49, 1799064017319, '{"Number":49,"ID":1836635364,"At":"2027-01-04T12:00:17.319165436Z","Duration":16902795,"Up":{},"Rows":12,"Files":0,"Bytes":0}'),
	(50, 1799064017408, '{"Number":50,"ID":3451781862,"At":"2027-01-04T12:00:17.408758254Z","Duration":8997732,"Up":{},"Rows":2,"Files":2,"Bytes":292}');
INSERT INTO public.satchel_digests VALUES
	(1, -8107479000084905984, 14, 18, '\x89a6f942010000001a3de287020000007f39c8cd0100000096d8cee501000000366ff123010000003586ef410200000002e19a47010000007aaa356c010000009a52bef0010000009d85fe12010000001ccc154e0100000043c0005b0100000093cc6eb301000000'),
	(2, 6950441563893792768, 1, 20, '\xa823cc7c01000000'),
	(3, -9187032902678872064, 2, 21, '\x3eb9711f01000000'),
	(3, -9187032902678872064, 3, 22, '\xbdcddb1f02000000'),
	(3, -9187032900084856638, 2, 23, '\x3eb9711f01000000'),
	(3, -9187032900084856638, 3, 23, '\x8c74db1f01000000'),
	(5, -3543543942723141632, 1, 25, '\x7b26985a01000000'),
	(5, -3543543942723141632, 3, 26, '\x89117287020000005afd329001000000'),
	(5, -3543543942723141632, 4, 27, '\xa96e33b201000000'),
	(5, -3543543942723141632, 5, 28, '\x0875ba0a01000000'),
	(5, -3543543942723141632, 7, 29, '\xa541b88d02000000d78b0d0701000000'),
	(5, -3543543942723141632, 8, 30, '\xf77548ba01000000'),
	(5, -3543543942723141632, 9, 31, '\x3638c01202000000'),
	(7, 3411921521726193664, 1, 32, '\x0b80f44101000000'),
	(7, 3411921521726193664, 2, 33, '\x7427f69701000000'),
	(7, 3411921521726193664, 4, 34, '\x1b3acdf5020000004e5daa9c01000000'),
	(7, 3411921521726193664, 5, 36, '\xb3b78ac001000000'),
	(11, 2050338445611499520, 1, 37, '\x0a89d5d101000000'),
	(12, 4973836660098727936, 1, 39, '\xbfa5641b01000000'),
	(12, 4973836660098727936, 3, 40, '\x9f55ae7c020000006b401d4301000000'),
	(12, 4973836660098727936, 4, 41, '\x26d96cbc01000000'),
	(12, 4973836660098727936, 5, 43, '\xf103664801000000'),
	(12, 4973836660098727936, 6, 43, '\x369de22301000000'),
	(12, 4973836660098727936, 7, 44, '\x9f45705601000000'),
	(2, 6950441563893792768, 4, 46, '\x3b25702a0100000023f8b44201000000f72f482901000000'),
	(4, 1588851743028936704, 1, 47, '\xab1e9c5201000000'),
	(7, 3411921521726193664, 7, 47, '\x3e7caa3e010000009ed5dab901000000'),
	(9, -8387770867924336640, 1, 51, '\x1124c97e01000000'),
	(2, 6950441563893792768, 6, 51, '\x020a9aac01000000ca40fe0601000000'),
	(4, 1588851743028936704, 2, 51, '\xf899e39801000000'),
	(1, -8107479000084905984, 15, 51, '\x970554c601000000');
INSERT INTO public.satchel_edits VALUES
	(15, 2, 0, '\x01040005'),
	(16, 2, 0, '\x01040005'),
	(17, 4, 0, '\x011600b106011800b106'),
	(17, 5, 0, '\x0102000001040000'),
	(17, 9, 0, '\x012a0000'),
	(18, 4, 0, '\x011602a102'),
	(19, 4, 0, '\x01160219'),
	(19, 3, 0, '\x01060200'),
	(19, 5, 0, '\x01828b260200'),
	(19, 9, 0, '\x01160000'),
	(21, 9, 0, '\x013e0003'),
	(21, 5, 0, '\x0184e5080600'),
	(22, 5, 0, '\x013c0600013e0600'),
	(22, 9, 0, '\x013e0003'),
	(25, 4, 0, '\x01680009'),
	(28, 4, 0, '\x0166002101680021'),
	(37, 5, 0, '\x01829d201600'),
	(37, 9, 0, '\x01de010000'),
	(39, 4, 0, '\x01f4010009'),
	(41, 4, 0, '\x01f201001101f4010011'),
	(45, 5, 0, '\x01280000'),
	(45, 9, 0, '\x012c0000'),
	(47, 4, 0, '\x01540021'),
	(47, 5, 0, '\x0182c1140e00'),
	(47, 9, 0, '\x018e010000'),
	(48, 2, 0, '\x01c801000001ca01000001cc01000001ce01000001d001000001d201000001d401000001d601000001d801000001da01000001dc01000001de01000001e001000001e201000001e401000001e601000001e801000001ea01000001ec01000001ee01000001f001000001f201000001f401000001f601000001f801000001fa01000001fc01000001fe01000001800200000182020000018402000001860200000188020000018a020000018c020000018e02000001900200000192020000019402000001960200000198020000019a020000019c020000019e02000001a002000001a202000001a402000001a602000001a802000001aa02000001ac02000001ae02000001b002000001b202000001b402000001b602000001b802000001ba02000001bc02000001be02000001c002000001c202000001c402000001c602000001c802000001ca02000001cc02000001ce02000001d002000001d202000001d402000001d602000001d802000001da02000001dc02000001de02000001e002000001e202000001e402000001e602000001e802000001ea02000001ec02000001ee02000001f002000001f202000001f402000001f602000001f802000001fa02000001fc02000001fe02000001800300000182030000018403000001860300000188030000018a030000018c030000018e03000001900300000192030000019403000001960300000198030000019a030000019c030000019e03000001a003000001a203000001a403000001a603000001a803000001aa03000001ac03000001ae03000001b003000001b203000001b403000001b603000001b803000001ba03000001bc03000001be03000001c003000001c203000001c403000001c603000001c803000001ca03000001cc03000001ce03000001d003000001d203000001d403000001d603000001d803000001da03000001dc03000001de03000001e003000001e203000001e403000001e603000001e803000001ea03000001ec03000001ee03000001f003000001f203000001f403000001f603000001f803000001fa03000001fc03000001fe03000001800400000182040000018404000001860400000188040000018a040000018c040000018e04000001900400000192040000019404000001960400000198040000019a040000019c040000019e04000001a004000001a204000001a404000001a604000001a804000001aa04000001ac04000001ae04000001b004000001b204000001b404000001b604000001b804000001ba04000001bc04000001be04000001c004000001c204000001c404000001c604000001c804000001ca04000001cc04000001ce04000001d004000001d204000001d404000001d6040000'),
	(49, 1, 0, '\x01020001010400010106000101080001010a0001010c0001010e00010110000101120001011400010116000101180001'),
	(50, 4, 0, '\x0118000101e001000101e0010003');
INSERT INTO public.satchel_files VALUES
	(3, -9187032902678872064, 22, 4255602843, 'down/copied/copied.80811a4000000000.0000000022.fda7589b.sat', 0, 1, '\x895354011fed94f1cb00000000401a8180025ac9f50adb8f6e916eacf0b2636f70696564f724bfa1161a0e556661922efdb52909b32eff6f266d3436e2a91160a8b7e621065ede38cd91a502f4cd6cb174e064033804024140e85a4336f98eaf76dee0767e67b3acf22ea6f4937c46f6ac397296f90f0453c430710f11a8a1e1f61eac54e99e50008d0eb23de350a818a387e6a86be8b533ed5da5245d'),
	(3, -9187032902678872064, 23, 868372925, 'down/copied/copied.80811a4000000000.0000000023.33c251bd.sat', 1, 1, '\x895354011fed94f1cb00000000401a81800240320ec3812bbad7dc0d0d23636f70696564ed3cbece00e603af100d7236d2ae9f9e3bcac4dbc8057a58bf14d9f43dfcc4ce5feb9a7f51d09bfdb11f6a77a9a2e72a6557a3b1838d7f0c39105b96b626da97c445e55825b17d3c5ed9acfff7e6c06a7a57b2e8f95111889809931936a1d3a7e300c1bec2f71fc03fb380e9612df2a4462db07befaf04ee7e2ce76dcf3cec2fc38592a7be95d800fcfd2545270e6bfc1ae05d832492a9cfa5e31636f2a1ea32b599fb69261aae108e69e7da3565d01de1f9f0ab0aeb00cab96ac0df1f691cd4dc1823c595a2145c60cc661d3cea2e11442b223a799112807f9aa675a5c12e7f0e7f869d9c511386901176d2266c1faf93cde6eb9f72aa37ecbcda2c0c93ece56cd6f8d4f20fbdcdb40b11a9ddf5bcb623d90ce3f78f670b3d7ae48998d3'),
	(7, 3411921521726193664, 47, 1224776736, 'down/stopped/stopped.2f59948c00000000.0000000047.49009c20.sat', 2, 1, '\x8953540120ed94f1cb000000008c94592f02219a1d2a9a53ccd489e30f4273746f7070656457cd900b7aec5707e749b6ba806a32878efdb2ce09226586f784d38689f7f463989e5d96f03afc88e6e34322b4acb258f61040bda9175f5473686b0f78f7cff775e8f654c094040f3835f5d917e788af5e9988f7f1e8338281e60d19c9cb6eecf772c6e6a1a5f56d2c167a7c95d02806306fe9d5e71711bc029064659d5559061d526b960a082b567bfc239bb734726c1b2e0a92f12518e1eda6c8d821de2fb1068de26f8fd2605dfe823b272819d723e05757103f83e36572be3f29ccd292e2443c7d37c94e28c90aac08d3f0c8a148f84857c43ffc19cc7e07849086141528a99c940bc2be29e54059c8a3cfed53df62e02827089b6e98ab80ccb60da0fe7a6821b8c9ae7d70cbbf760b10b519821a203544c371222d4b426e018110e070ea67551e51c8ba2cbe6a3d45d56abd41b4633501686fee98e2e8828990cba0872e365a0782'),
	(10, 5294237994859888640, 47, 1224776736, 'down/behind/behind.4978e96800000000.0000000047.49009c20.sat', 0, 1, '\x895354011fed94f1cb0000000068e9784902750f6dd9e319816163cbaa98626568696e64835579c12a133bdfdec5ed8322f6184bc912d13b59d58e77ffcc82b35490358adf51ef13a0b98906afcacb7f8345b80151af970fa5ed60e44d2ef2367c216aa02616f0a8b291c92cf98f944971a59519d18057bbb4e4c9ce8a4d274cb35654c0231079d65cea0b24f50121e3ea614c318f34c7544e2fdc21ae5095a5b3746c30d5fb94f2a3a8f26ac3b6d043ad660de03e537f8a50805c23788a2f23e775763e7f9638827715ee9d7ac8b7e39ca141fe6bb46a84251bfaaec005663205f29af30af50ced1529d90fa92b7eb9d4753c4643d932b132647339c5f82fddabace3d6479ceab2c8005f6d9813e61a86365e352ff7b7b54199306764437bbc1f550e29818ce5d81441a7003e47e22759f42198c6627d6d785d513d1997b226f08b1cce2a2d08094620c79d667df7240b116dbcf8c7afcf8ee78c629843d8b852249fb4ef62d7de31423c53bf50cb2dd009ed31adc575b9f4d639d4c9a91569ea24b79dcaec24fae503c91ae26778ccf8d9639f46ac4b4a0c97f0fab486ec9882d57f4934c9153d631cc9ffe19a3112ab976c05e5148f1d67a2e0108c1b87839479a7a30297ae14ab2f49ffa15717df3e0cd9dcbc79071eb4f3e17bf0be3816efb424e42b5b9d69b53e36eae3ba75d5140d327e7f21e97c0dcc2b1c8aaf9aeef697e84e9472dbcc99915f5be81051f98674fc16ef9f2c0eb2cf7bf723f1da367b00edcfcfb6e2ff22bea2307519b4433b0f89c5cda59d240a67a5d9ca2b4fe16dd43504c60a9306485995a98cf46333a6746d41d4240b269fe9932832f2ebeed0f56139bc4f2b8004ba236dd98a45418a4b80a34c2ee59a4bdbc115c76e8ba0bfb28a1cbbc7ec860f5977740a4c695dca53a0b364cd6c11a25d3cbbbe32401d2b057ce1ddbce6f8bbbc72a72bced332db26e631021b7b10a371eeb7de5377a961f8d5ea37081bcdc42519c5d918818e56444d48b517812d5b674760756d15b66cbc248bcce2c8827f61d7939f7207b9ed1e541481ec79ef091348bd1d78172e4ff35a59de74d8ab84707b91f2899da53b4801e084f1c329b997ce1dfe4ea71f04f2ef86849e1e7bc11101b676ac20eeeb48b29ea7f455d0630363db19e9a0d7fb4bb843320285743504ffdc1f715b28b0874139fa51140a58816c2df23dd5fe5700779925c45023e1b25b63eaaf12629190daa21c92849bd9492e13c594c95207f7092533289d83f3d9a635c33fef3081fdd2de8686573f188643f2ac3068ae5aea9f7d1ec686f5697d3f911ee2798e5d22ee449a8a47456c912c6fad70cc727428dfb4cf9e66a5ef0e204c41a28ff8f42de8ee62253239a79da126eea7f060a8f2c6a7b2749d28631fd0e785f73fa13305ca7f38a035ddfe3a791b849e15136ad55e7a91b0b9422a2bfc437fcb052c3fb03277ce2b7dd420ec03016d72791888c3eebf1d3a260bf49731b1bc632a9e105ba62e9fedf757032d8ba922aeab8e58b51da5d502d789cbcc07609d1c405b17490cdc65236055d4f41882bfd0e33392c5096ccd07c82894fbd29891dd2a65b915969966e4329114b72f250229544347021df69d99fda41c5c53cf1a7cb5a995ba22018a65418adfcdd8ef22b7d9e9c31f7ff8ac07013a4a0180fd09df0db46a9e981944aff1c2fe685367f2a1a2468d12d112c6a5598d865ea6bd9c3ca134c84f4a2cbda3dfea3e5dd6d96a9b2e31309fb5898940f92190595db3b743299953b3e104a398c494ea36bb5552e0724c6b1c4cd11a367215a4330f124bd047fdd178'),
	(6, -4985566860029198336, 48, 1054170163, 'down/paused/paused.bacfb55b00000000.0000000048.3ed55c33.sat', 0, 0, '\x895354011fed94f1cb000000005bb5cfba02470ad635d97b3529599ca21b7061757365642c772366f022447fafdd4f668d65cc91a04d928c77940f530e720ffb785e8c4c7a1f171029a4fa99605c8319ff00dc5b0340cacab1f1d51dd0700e8ad7f57aed8773610196125c46173cd8cc683909d96a1296c844e857e82750cf24f08973aacb801802199281248f9bb60880b723be810bb19ddcdbf1ccb1dfe91be8f378de0ec3f65e91c4f5228b83cb82e13b1fe67f3247a07ee61b24ebec38164820e8b605723d7a64c4ee34b98052979a13c326aa2752e9efb36bf20457dfe6f0073ef5deb794544668b4a0a5adb319a29b3eab0fa655a94fdb6ff2ab2fcb21d14d6295261c930855ae0716c43bda99fe99621b099402407d8a075f88cd686846b3739cc95bd93d59e95fa60e7f6a3af71a90d24030c21d1f406090f0821f129ecee34f2364747fe40e6f76a88f1d2e82cfcb6ff30479e824f1007cc2f7e23d0bc2ab176c52867a5c008959e998a897a4ba4b553019b874c938ef034c0116abb99128dc8f85d7aeb81fb36e493d66d6098d66ea80bb0ce87c99392835ae86dcacfca53b2fe0830ff84511e524ca9e1c0ef5e1939f8ef4f0f37ff6bf08ef7e752f580340fd22d46f261f03726ac0107121a500620e20913c7dc001cdd09e927c5ce32048eb618d87074f9fc698eabb3d930520d243c8a7833137851f1ca103cbd96217c821b00dd618167d57e73edc6242fda726b24d8fe5feff8a5ee4224c72b5b2fe68b073967da164368406cc4ce916fe6aa62a250a776222ecb8c0acad58c9105e9008d49003aefeb0dda8935bcb88b140b01d94cd2042a18adaebad3fdae6f8bbd1e307ee2fa21c0a717a35e15a64f600d36ebe3681c4e6506444378826708fcd9e0982f1a1c0b51fa15c5d37d04c67bfa42f77ac878cee6b0997c1d4455ec8ff179c6e05d472e44b5eaba464b6ae21c85a2824c919b2db489a46a3ab6ce9e2e047e6c895fae0ddb40c9f9d604bfee948fa8d0cf4b848fc5d647e72a8dd59046eba0c3733adc05865d454cf4c234a9954edb6d077b1e35fac461a5dd8b92f4cce8500e49ec856be60d1cd5cb55a2be52c7a36b20f6a647ca50e38f0b5f27f6ed16de8718bc7885655ad77515523ad647d9dda55a5e60d42f1c42189340a8204cb81c792674f48fd786ed15b7a5d367a6582df9e96406c920e94605eb5c2bc42b4e30bbb78d991406f823b77151c03237232af165c27348f49eaa470e2a74183af1f6505a2643037321f5771cf257f572066b6f709789ba1269e84aa3faf495426a8bd4fd43d7263942f0792e128518e75072e936e660e638a205e083a501a61ecfb7f5bc0d0f17c60dadb9d9780adc9af147439e38c37cafa0b3fc73fe3fd3245573b4c82a1f0794203c55bdc1bb80128c74c3d2dd5bb17deaa234d444b1c669b32cefe303a2f636b2a44b7957078957abc87e730f3dbf5339e48d2a635cffd18c3a590cd74454f9ea412888ffab77b6c0c5dc8c8b0f57df5b0e7d1f88503a369fd5325539f195050fb0103ef52742f59838d45e39b181a2acddc3470380092b5470d40d77dc525dd34872f5364d833f268180b56e0eb5651cfaa0881fc1c6af9fb2e5e38eff7f9fda45bd5f11f7e539a53baaef3fa465cc0d0e2a5f87ca411b76e6db623dd05e6e9dcc23df4c583db20938db5de0c2462c7bcefb38c258a69807753a4d5c59a36f2c849b373687548161c471a3d7cdb02291b42d9e99fd07787b1a1ff562a306b19276a7c3a1213136548264b3c87f346bf36ed43252b8bd20998fb8d665882c05b7c2da5f01cb940d63dcc3d3974eaf56a5e5355799254f422867fb6511c0e5e3a0d14a0b6da05f52ba2f08cb247a8e11cbd99bcf1cfc33b1958aea876278f76d6aa1cffabfe09f498ebee2d23d90c022579d2803efdc23a36c6ae8190e2cd664afb8e25ae616899f8ee852435f015236985f7fe821645e7af67260bc0a282f8f8e3dd8ad8f37b94e4101a28301f53f48c6c3817c9019ff51f22f4fa4ed486ed8e54a545805e8f64978ec6940c6c39659a337ebe98f8c10317efc25b2117d7c5346e65907895dd50466f518aab36f4b0b17e114dd852676f8fd5de08d1e0164aef6718751aa503a4a3a806f634422d079b56f1acc9135e978d65a128bd88b584b679f3ab2efa695e926693e2a10f354c049cc6e74ed30403ae7afc222931b6655c1d37d27a53fb2fff63139ed4ee64964320f695bea0705bba0d7a696cf6888f5f70907c9aeb1167cefe46783046acb263d493ba73e9c4d100ee4b8e5454374edbfd9c018c7c6ee5f0496879bf645d6380c76395b1080099ccf747d533def8922470f0c07b8c655e246c1a68aff6967a0d487b457cbe5921e47e963bcc6606af262f01bec3c0af5cbfac4d40c516a94b5c4475c90ca4b9c81ec4e02e651b33a9a090ee863b112af3db50f07d360e5c914dac80b62e2affa2f151cb42a067232f06a0a0cae92f980bf923efd85b2289fd4b93358963bbda683ceef498e97d9e09bb025fe0dd68fc19d4f812c40572f51d78662c8216f5ce6549c7bd5c05b0da'),
	(1, -8107479000084905984, 48, 1054170163, 'down/rejected/rejected.8f7c72ce00000000.0000000048.3ed55c33.sat', 19, 1, '\x8953540121ed94f1cb00000000ce727c8f025e27e93c343863b50b2637cd72656a6563746564d5a172fffe9fc682ade0543756393d841cf2bd955537bf9383afa8d031d231a10669f2300dd154e9cb0fc9dcdd470a6f4e04f47e47b9f6f44e6b34422a654652b3083090032da56e1c917c6b694ea1f031fc73436bf9c318d2470f47a3d015651d3bbb65511dbee7e0711cb56fcab321ecf60b5ab64b04d98f477b560daece90036a745cb349cfdc87b532ca2f8216320545011eca4e13c090c97f63a80f058d215bc286101acfe5cfc3eb1e5d36b87699c90b213268564212ba8010a9fd36faacd3cc20d0584facd2d80bc5a0795c57411dd5518c6c31f70e01ff5e119fc6d4a6c607e2be89b299b131bef2ca9a14db30d09757e957add0eeb521e40238fdb0ffdd4015d31cf74819d46e17231846fa58034456f751b3d60d8cca58b6c30fa53b0c5a55383a76ccc73073df686a70c231a3fff89a452a70a3cac023834bf45409db4570fd3ede9d955a8e2e626fbf2febd5f07781393c51fc42db8af8c26963ad423b5c7228f17981333946a7529882c1c12e688526c2b8954488cb48125d61a1b4e6c98f385e47da2cee4fbb9b246f562be9f110aedfbbdba43f70a280394e5e8ed9ab3d362573066ad7382e87b8281635d2920a10f68a37347e6b894e8f184c5bbd9b8b0ad313da225e73f680c8663de3ec98e8e1b62122c1d700a91cb7dddc958d3cfde7e9d153d1180d99edd996f34ba7a24b7a761d01074171f406ceaf5c812ce632d9a575498140fcb71754a4ff7bc142dfb4f375b5412f5a959d07ddbb2990f296d32bbbdb4df2c5f1cf45edaae176fdb8aaa04a845590b1cddade7f842a45eb48c8621a7e055cc81521350b6233b0f05ced54e58858adf96309f86e26576bbcdbf85b9d5f9cd8e933fa1c576e4e46f5ab393fb60166fab9e0547d3a15324a8e32701434167811f86f51dcbb8c13c242a546e6384e50acce8ffec4179581100a2d1eb328dd966ac763cb5de3aa9b8a2a80d4ae7b4b50ec76b0a6af2d6b6df9474eab423044612091bf68d2de750485cebe6ef8b560173859b53fe500014463f69a9882a86ed22e526cf72886aae691e56b901216e84462e8e394d63c4a5cb5b84e3c2b18a427808d3a52409ad2c6feb480817c21181fc555a93a8e90e69d716dfbcf7de50b416bf7a9c4d27026d7f5f83e265d91b917df6348aefcd97dc75af8c74a6abde6ab2ee8274952206e2999abb2aee6129e24bbd208bdb596268990666a6b7645428ddeb707db17ba5fd37f3d3259621ce4ba841c4e5ad5616f22eaa62397ea47fe362362871320de5ada2cf931e815419a4ac93fd8625da727d13484bb633a4f6eb17b1f7f34cd9b7f7346a85d27ca81608c8fa016367eacfed66ed6403377602d223e3d0d13acf087c56c23d4ecf00c9452e9f64bb0d44f2b3c09c7b4079b5a100799df10df3dca4ef5f303b613a6c8a4c893fb0615a3cf4f1c2a41f455c6f136203f3714b0c8758c5bfa059c201f8b794ad7cde535cdab783197ee3af86149006b74c9a7deb2b30acde4e8627ef83736b6e4a085015dc6e45a40fdc1f3ea224e55836e54496e57c10188c3aeded930e1e1ecb087e809e3a5627a51e7b14e98251157636096e1e0167f9fe78be80138dea1fa7206e02890c3bdfc78cac31359dc9bcc7e0f2c9513de04caafdcf364989046c50e28ad16ba593bdb6ae27e4bcb974e53febf34cba44af55b56f2356fe47acc8af1911c22cd40cd0a5057561971dc02093976aaa382dadc352a0820315c8131afd9a2be6dd554b931c7e5b84602759437f29b17b2802fce56d0d7c582c80713453706c3d2362b9e21ef78a414de4da82697b5a30e999a1b0563f7e971212d4655cf32c7f1e30778d51c55a95783145637df8ba6c1db7b72d0a0976e99c087bb7ce83af40e994b94414c2a23be10c12352f32158917179a8ced3ce9b9ce95d56521aa5323b0acbbff922e86606fc0890b83e28ec7b17c7f16a5276ce0ec77fcbcbed022a4cdee36389fe7a287f35404acaae4bf64e22c942734b2fed69f03043e25d4bf6da6987157f8b9b7b26d91b1ded5b6f3aceee4ef6b5dea6a9f647ecec568594d1fb133b4f39bf60e0942b2057fa9803642a2fa12cc261a71b98929d41fc70f288870203779faa019a00ea52aee1c7eecfbda93f52637e73fff5b2dab7f71a4e0c47c7472b28830c6e9e1202b2a040a1cd4f3277c0bf231144e0ef965a0e5f9da8e48fb1d3b43f2fe8a264c63357ce12fa071679235a549ec15a8b5bdb29d7d196a22c2f5eef3da81e0bdc185cecae39b61e795bc316a54924ecd9c92d64e91f8916a1f22a1b7bca51dfde02437e5c1bf299b97acb7d0867c81fc8a647e8f7ad5cb6f14d31ccb0aaec57951c2b4d5c52108747215ce5dee18517c7eb80b7d513b9e747445275f68ae13bcb57d1293df4f587d122fdd31c1b3a2c47fd7d2cfba9e395112e51fd353a8d6479482fb09cba6e5674b985792f07a430f85240addf233e62ef660c36e17a8aa69c0d7e4b46e1eebb546b24081bb6753cc8718ce0da89bc77e96518b0e2be'),
	(3, -9187032902678872064, 48, 1054170163, 'down/copied/copied.80811a4000000000.0000000048.3ed55c33.sat', 1, 1, '\x895354011fed94f1cb00000000401a81800279b4233c8623ea25e6eaf455636f70696564c985c6c6ea9b8f810806e746f3578b7e7c7ed5a44e8fbb4c172a9b604920cd6963059b971387d51ee5ce70a925b78c10c961ff8c3d737fda32f2e5a6408df9a6f6c6b8d1955879528d9fe1c4a4ded2430f8218909f15fe3225c628480e69963cb0d842046b1f1d1a18ca850dd1f8db06b96263d2d3abe0ff1c3c424c1d4ef047d22e5f9dd9eaf73e109bb7712e56e86773b7b5619aae4e091d4ef8906efbcb5db5e238f373acad0066896193178744eedd6d68fc7bca33b1633a9d2d0b3d45173cbbb672922e418501eac9b2083f64700b39dab8f5a11afda12fcc24454ecd091139d2e2ed80869e6da1fb322bf065e70d154dfb7b85891f4d7d341b4ae8cbc3931c9c1486a59096fc4d99ffafddd445c45d8237d4a62c13953d374029319fa111d05f64747de28f4ab1a877328bee918ecd647ea2ad208a0556a551f7995317f83dd944657428e5a61a4f7a8c758b26a39fd9cd7b1633eba6f5aa9d402ba34a7eaf3ea2560cb6903b21d2eaa08427a235196f4ec0b86eae4dbb6ba52a3ba582507a424afec7a08630d5a4af02fb1d423aae26942428f7777a3f1be8e872939860219cf39649fcc3515b35e45bfb1f4e4eca68cabf6615c3b061593a4a53251396234e0a835265362ea087d39d38bbb3d1b0dd2ae907810e409b0a81bcc999470245ef9d9e4a63d822976da79b5c40e50a06fa25bccaf373720899598d62678badbda5e4055d90cc064830785c8c11cec36dd50179096a1dc4eaff9a5c5415067c21465cdd559baca48a5c683cd9663b120bf3ae35cf39d8e34007be799103a6984da4c8ccb66e11e32be0ccd7e8747d3237bf2d8b86d618464061a37484b1cc4b8d41f3cf4c86f8c004634d7866225a1fc524c4a0c2b8d8ab94427624f492f0a8a13105b6b0a49a28370aa4a1d3c2d6eb0285e235b11e6f8c43f4c450a46bf8be900be7d703df625cd049031e94ec633b7a43ef5be28d73bf448c0181c5e04d3c7184ec2176c91254dc314d8326d9e468c08ffa790021d214454b9be34cd0d8ef941c1798b2545491c088bc7bf6adc54bb9bfb5f39b698c4d9628525343b39e60a0f73fed0cb0ef2a71825dcece25bb9fa67f67bb5afb87d16e0f3ef4cb525abe16dba7b35005d3459b382cf2d2be4da6ab9084f4e87d02b0eb1e1675cc0cd1581bd7c23166ee54a9f75824470ef93d93f1654d7067c7e570423700e2161677f06248ce8b8e6fa9b34773d3e6e66bb1e77fbc8a3e021d9e6ab2a7b1971367fb9704655450b146d3e7563246a583bc7f2530cd0959884396c8fe7b6e819b4188077b39c09394c984c1423399cb252723a2f1a6cf0c00b0468d791da1e4f039baa9a96d4f4ab6c873a9cfb7a2af10b27100af63ca3ba52ed3cced65c58d5a186fc765e4467c2f3f500c4d8042a1b3a3f265a1e12e9166c132bda81f437348976169450b12873a237b6eb51d9b253983c435310767175891cb8217fb31671be53b5516dfd931917d9cf2de6519d0ae9a472435607ccb5a0125fca286773e84662c67cda6a8d171026bb4f8be4b6b9121730a6817b82e828a13590633a7f95b0fdd872b6f6c21f1bd27f91453d8d1365bb0ec2fec410056c1d23018ebf94c40d769b20e5c3ffccf00b1e39f1fc88e34b59f75ea56bfd26f370384701e1854b6e91b7b5e4b50f5589b7efe0c1789b41720894fd023031f464e9c21419632e6f92ad89d8baab30926423f5f5790d4e10242bd3c36623785931a473f339ff859df14d6b02e37963ed65ed02c6f18bf279bde02701c8b08cc2845d6a6404467f5ef384875aff7e486659302bf4eb85ab3836939e397321487b7513168738c35d449eb90f34e0f5e8e0175e937b155e01f8e967d9cb96717cfeb309dfbe38c0f0080dd7cd906bf41486e9351c7768b93c1ef35f7ca0159e5a224b69fbbc6b3fce4cc15a30196d90849b983ef25d08ec3cbe94261d144b80fd9bc309b1b2687d1afc2a8838d295f98cfab2ff84a6fe3b2653bfdd46a4455829e922b5d117e4300b20c31f1a0163d27d11a0190e3a93446f7de6985b2a353d254b72ededb0c073bfc3e38be853303faf72b0ba7a91a6018bf30d3265805ef5c991e7fe378b9a11bd785853912e4d68850e40d8105e9b44da4ed4fa2e4310b46a814e6f98bf8441f17513b164f38b90083c34b066e2812e4e8527bec1686524ee41fb6cd96ee083381c3c0d05ec6a0e48d09eea595f357e7f5d863ce7368ba277d0b777b03ae76902dcbbb7ae60593ea72397fa7bb1a57fb8870c223b31683758e0763ad044fde757bd69d2a7116a1362b139042f4d1e5dd3beb8e5b2d6eea557148dc65bd9c533614b4647ed4b168c2c0f55d9aea01f1cd0bafabd97665bab7fcf1e4febbf095b37d422f1d4dfd90190e1d02cd04f49bdfd0f3a1b9beb26e9f1200163754ae95abca59283097166693a68d1bbcc783e5714379dc83354774b160d5adcccd16e1f54920bedf45685a6b5fed0a96cf99cd46572787b444db5745bcef20d3571931481995852e467d17c2b67fb7847dc4c62359badaf7633fe5dcf45b647bf2d1e45d607a311493734e0e9d0fbf19e95a23f5eb1621478ff80dd654a3851b52c589d65c50b614bb76d65ec0d5e520f231e421efcdea409f2e5fd641f8f9f80fb489e8dbd042a3f5d6dadefb5187652c15626aa27d6d92a405af332e7dd16e493847b8434c3e98f8e41a98217750098b5e2d77cb2bc2ef0e6c15c80fadc1c9462ab681aad3316a9b92a5e4b0b044e4c2627ad76193a0287b4c07f861baa3ef9790875aadd5398b2d9438cef927b77d8b8874587e3bbbada89bb4b7c4d8c6bfce6ef4b02540c6ebb5d6e57099fbc19cd319b5b72a5d60924e5ff2db8255947a57ecfe980d03e5cfa7a15a393937c2467beb6d3e065d18601a9e37e7bb64034a6c5cc16989eb367fb9b267dfd1f6eb71d2b1'),
	(3, -9187032900084856638, 48, 1054170163, 'down/copied/copied.80811a409a9d88c2.0000000048.3ed55c33.sat', 1, 1, '\x895354011fed94f1cbc2889d9a401a818002299ed691c6fb932ee331228d636f706965643c5ad1d5813b9e8e7a346378401c38081c605c86310e6b8bbd335e86eae9baa46d18d540bfa479bceacfe533241a8ed227c40ddb746248a53df81ea3aff8a6a78bba3f6da0ca1428a140b256527a503149390220a2c0345947480c5b7c7253433732d2360125de64569e4af9195352378cb9158ea5b9e5caf8a25db75ef3f7838c58d63a4f7d86ed8ed0095eabdc4eeb7e61776842c7ec908ef0f95be711ad432abf0445c02ab784b94067a21d025d8d18154b0596a24126b88399119bfa5dea73d059f95f1c0f961fbb165aeac182a98c2328332fc32fe3cbd96b48464c0dccbb8688c79c62b5e09c8942277229dae88e44616424e9760b95f61fe5c97a9b7411c2f80b043b89e16daf90e77c2032706cbe0e724f24c91cb0dca6d686d83e12d10693fb4d8c0c6df6b8077951a570160f74bc024008b12c20da909ebd1bb469aa2b5152b093bb87fb9afb00518bce22c4bde404c2536bad697b282e6da390b34f8f6a870e5e6982e4380cdf51bbce094af2efb42dce4deffaccec3aa50e0c9e6f9a34d5a8e0adad599e15466729156b6a2f16fa0848d982bb99e6987c446049d04a96420a7a3433516aa68f7057f63e85a9ae620cb28874bb972a52383db0770fce67c37713ca1d925a18efe11964ad27eafcaffa16d249a63657f4933d89c4909b69c3bf0ba47c83f5e0ea899a4a6e62358f90c22fdc9b33cfd70cca7cbd77e56361b69f8bd35ab24446668ea6a069b73becde49afe7b7e9a48dbd42e59d06f353ede19fb93350040d66657a152118fe310f1bb3137a5b90ed56f2335c2081997909699786f55351d5a25442b20969f4b370a3ac401c7ce9cb44e903c97b68f4627c1332622c9233dac3c1bbb40d7df839fc06531c911077ceca4eed5a1a44c38a76d2e9e6a3020f540901c4e1da6e46fb6418380d08448bb4a0c0b990a58144b68091a0eb4659c843919ae3495dddaeb2da0e803b7886afa55f470e2e489502b05dad7d1ddc26cc70fe958d011a7f5fa35b09218ff13999d292a13921c23d8fcf0ec5a8e82e61558e299a899663a488f14bd20674864613b0b2b07962974b9c4bd293fb4700d9b6b4447a16a9dd75bf3a5b5c8a1d95a7e6724a983a2dd8d7e32907c7db917d17b8b784681e2b5506404ab852eabd9d85257e19001398a2d62a310572e9f57e62f377981060bfe4a262ab6774f32abfbc478c5a9d73fc4e21e36b5eb9653ead32cb385299a490529c86b3feb0bb06fbf705d678b597dc660828d562fd8bd04630fa469acf439e7055145810f959e173fe9dc86f204f51346769d42ffb7c8c66c795d815f755fc21fafb2b8d57b270221200806576996e24782ef5380ee5ec2b3f1d8a6f53bb8ff46ae5cde5f36160673d9a496fca213540b5f0aaed06d54606c66ff2e8decfb2298527e4a32edf0be59b7d17d6477af2c8e84bbe83460ae8e48a777f1e690ac6839315cebfd89f5f6a38c5a9a2e72063e66a32a22d95cdcb1ebaa513a9d0237858741cf5f651b3d3b768d87c547311d8266b8691f7dcba0c60993d07daaeb6fc7510460d524d953f3c4c25a2174555c70962ffbc671e46cea798bb60b636551c996e1384ddf008cce23b02d1cb68f19797b29b7a9026b079a41012d865341b74dc4b3e8576e6baf33a456da049ea1735a8975bd2890f0a4a45a4873fae259973bff60434e9944c464b3e92099e71b0eb56ed8e1029836697710d83b5e7f9ab97f16b2b4a9f4a6732c662c9d9f73c392a42e9b2d2464a8c51b36c60d0e85d820968bbd4422acefd356c6714b4b52737f756c8ac636ce04702e3e2558044d7f57bb7d9ca59f25813870f6f598774a20d08207f3bbe07e15ed758291c2705c30ec82ba9b867ae234ac5d0bcb7d96ff2bf474ba19a0df9472c81a719eb0f26a3f56da8aa908a0f263a83252bd3e4f62c2db4d6d9c069c2c0551bad3f5a446aade8c1ebbf473551422e29acc4a25693a628896f021ee2d2190460b6e70280776c9569b3cb7379d4fdca8577bdd2f1e83f98084f4574862c565cf54adba5624d292aaff401d061378fe5f84271ab345eecaf8a3ab3be67670db1718f325d6210d2b0106b65778507977be1e2aa2b7cb629f885af3d197f329bfab2652d0ac52735a3fe7d6fbaecd1949ff3ea623aeb08d2bdb4b0e51290b5c513851160c4a29569f0ea15e4acbe125cb9b57bd73ca03f5de91e8b2ecb06664ea57e20f0ff8170a6ca0eca3df8063b6ce1cbb46e0d8b171e7762206b0dbcbe90b9cac10e1cd91d22df1974f76a593cc484c18166cdaa475146df5157573a289693afeda96e51d8f87b3f503a645c7c54adb6937b040f434b653046a4fe06266ccabed0828c956ac8a3278acd7e92101e0c48b8e091ff945670c06c2313c3c469f626dcdff1f68c2905d5ee48a6484d53f045d169c00bb8db7b22326bde409554a44c14bde599022e8c09fb0fa2eb1b77b380b1d940ceb413ff288fcc043ede889c89fba8a6158c2d8a515790fab32e0058f8116042b9c50ffaa2f8ca36bf1a0ae27a5cb6e47b1a2adc17a7de349c344dcc638e0510617b7e68dfed644a4ae92609c973b7e126b472f89898b6a45d2b86770ad8830a9a781fceb027e97440d5003ab4f35496776d14a1375377ce5fc6672ed985732e86f503a5bf703aafbf14acfffadc6db5894bec34a7ebecc339f924ebe2986b1c22ad18102edf60659a978f5931f340397d246da60ebcbefb5acfab59cfd64209fde4acf1b336fc45a282c16963a0d997d992de0e5fd7fa5d58cb60370992d9619ab44e6a5b376d359cdf27736544b2dd6bfa63a533d515313ad78240d7d58799fde0da3305ed6c0b41063edc1a4d2a7964f51f211197ac3a4b249c58c7cda5ee7bb860a4b9fd555e5757405bda3a88005579cea51f1786f97481c0cc0d1363150c24f48799c5758787218aa12700bf7fab'),
	(4, 1588851743028936704, 48, 1054170163, 'down/lapsed/lapsed.160cbc3e00000000.0000000048.3ed55c33.sat', 0, 1, '\x895354011fed94f1cb000000003ebc0c160220b53850340a6fa10415681f6c6170736564b4cd0622ac2b8a86c0b074f09d999717da08f961bf87e3e45ce544ba10d04d93752415b2fa911ac594e354fe9df6eaecb5dc0ca7f311753dcef1f13bb5db0a35ffecda89c0b9a18a32b4d3865209523ad697308ce183d1ee98fb489ce11a1c41cebd1ff78f2e5e70941200bed53b83edee05c4f17474ff10de7001c4e5061029ae01887f4fc3c41585672d7f973213ae58b5befbe0f7d972761f92817cd82f5c6e1b51267b8b53fec45bbec463d782b19cca925d44a8db020e1b8b90bb7a82b8f64f7326163b9f1d5b42c771de106b7c76fc6fb4324641db98e15a62c8927f5f2accbb0ae060cb1176c27a301322a0f37d6a342af0c2a81ae1d2c706c7ad6f995aad04efe8a3a5f8ebbe83c1627b9e8d8f110907cab67ae7f72a34fe5f39c11d384ea78043a434182a0a7afad4dd822d7e9b4127863262ad58d8433b8cd8288b96d3b6581689eb769253ec3d2bc5842f3f677864c0665f545604e41eefa85107062d4b9602a340d0380fede3a4b00a72c8d6b9530f303d4ccf3ffbb94823637fab89aab8f6cdbc71eb7832d9ec9692cefecdd7a5a4c41315cc35ef1ca04b68f0613cf22494ffd6fe423ab29dba5be72e9f1401e21cb380e1f1a9c09a1b99a3c0efc09a4304e447d9008bed8a4f6628e14841b39fb5497dfa838b4ad20d7e1ddfe0b23d55311323aa0bd15f0bf3edad230a7cc2cb53f309695af144ae3c04f91c209d6788745a95cccbcd079a9896439af3d160870a2dd2068365400ab28f0b81b3a0f0900029e15272656f02a78274707779f1ba93add75df0fec7171f8e4ed6202409decc6946c6d05b371afc1fab87ae3805417cf7e038be42596574a4658d21ca246a046a1506ec109b433617294eec7a578bd256e3d428d970e941d30d83ac3cac0019d5639e724bdb7004e97934c8aa1d583298629e88679575856851ec30057e2d6b2a6c2cbd930f5c83c11b9d65f4182876390b3816f4d973b97de647cdfa7abdd115216e47509fac055f513485bf7072b0586712823c6c0a26fad1e6ff52a7c3c07444c98ee8a40f5f02b1b34f30cf775108f91145c46f7d31e5f7e0c48997ffc199a8b0d5f058bbfe217ac39cb98d21c65b319451605416550a2bbcb0c4c3abdc838a0c3f29709718c3f16eafd5c3ce2fde2ce5b4127b5d86fc7994e04c334545854f77f73f1b5346bd26c5ace87861269c5618a06072356fc5b2aedb22e67af6ca31d9a1daf546a822598d9006a0905c9c65e305d0ee16d95f9df7798457d6bf6810c731fe88d73dc63c2dd93817100847de8c210c98599249f576413e4b0a42f4771933e2becb135000a65a06ca4b4f4fdb375d229441673e5a6f2a46f0a727ceeaa26ad1ae1157b97f6cb36233dfb0e1fcb802f0a2c927010eb3a707b8de60a38ad03c51d70c57e0da8a4dc7d4f174a2b2956676dedac1e007b5a298ce93d7cd6f75243ba4df666cbac974231b30ce0cfe72052ebf979702d0cc0a2414e64da55b66c0d668fe8736deaae37fb98e79bf79a7ea6dbd1984f6d299494d69d35655ae477df76cc1efb20a2f4477f06d8b8e26ccf8449da7e69dd130a941dd93d1f8db8ef78c4deee595e77b47c5019cd2eb501dd8afc5f3da3e29ad6512908f7024f53c9dbfd6066aaff19ec9c8902754a5b203f98107fbf11ed3b0a9a02f22cebce23a013856da0883c4c7c25b66cd36cbd9b63bac4470e515d1cb016fd864774b7793bb8469e1239fae47a08183086fb6ebe2bf5557b74e652e7a1a3ad2fa36bbec31ae2882ac756d3b98647370e66d1a846bb39b913cd0984a7329256cf754946994f87a0a142d2e1cb683b1fd46692a8a2c1d3c6703a7da61703de84a72659795c42dabf85570ed4e6111c9bafc364f6420c172d40903d33601fed0ca8640881b17efcdf9bd4d2b350385d428625490054475bbbdc7d0ee0ad48cc2eeb4cb799ac9ed3fdb85cd1cc7cb42fe66d3c493f592d268ced023f7786411de1b1fe7c5012c03c897d823db29fa323793e5acf4ae17c144d18d1ccd62379193929e6c55cc93ee3bacdd418911d4c582e61ab665ba7eff839f98f7681a2bf02c1ea525589b1be050ca99d32955d648464cda2a1c7f11c7cd26b5956e2edc4318acd69607a96eb39ea073611c217d198a484d6fd9135551f99823af21526e4ab3365943a9f9ab7eb12a0d0849c55b282fc7c096df7835aed8400fa7be45b36f46ac3115c2afc7ae2f0ea6a03cf6c6d8e1ee1c3d7b1630aa69d3d2437f6d20cf8670df5283613ce902716d842bc763370e4f56575fa3e3b29ba2ca72fb160072e1fd681c4fd313029859392868f506caf1522f707791c9ca90a65aad0aec7121d6e759be6d72ed3e227632f8be1b7a84e0182b58a168ef69b656ac318566b51b71ce4465674d5dce507de65ce47a61ac8633f875f00fce1a8a6af2d98a2073646d1d74a9111e7090a44350c4815b86ae4a77cf98565ac07c1df5eaf02cbad1b0eb9f5b42eeae7f6e386163bc29345e17addddeae9b431e8f44cb53a93597c14a47f841e2'),
	(5, -3543543942723141632, 48, 1054170163, 'down/refusing/refusing.ced2cd8f00000000.0000000048.3ed55c33.sat', 3, 1, '\x8953540121ed94f1cb000000008fcdd2ce02f2a1af760b8c28ddade5161e7265667573696e67f230beaf5eda3ad78641fd3e156467a88b878197b759e10746a8c57ad27f4771961705b949451ab018a106eabe111bbeedd225125c0525d5fbb3c0c85e64837f14487dbead17057960f5bfcad0db9a75d44e36ce123c7768469ebfc7bf3555f7d62ab5d581dcc5c30f6eb4caaccf1eb1dedc3a823f67457c39ecef49030aaf4c7f8c119a8463303527c14f0b79418bd28ee2cb1b166b0043fe6729d7473fe1846750306aee09ac619c5f9b7ed28286782657491c3e0273d7c6cba1e198d8a8c8ad859c1a5521ee23f45a693e5a86bed96ad1f550df3e1cf08f5365567f6a3eda71e91839a068ac7fd286d0380c2e63e99f8c75bcca29a932439984559ecb38a89c81992971bded8765663397bd03080c02294be7f2d05d6f8f9fe76c40cb9aa40410971feaf4f04c8ba4bb2618971f71f527f71870c51f8300812295c6d73e609b2b5e6137e6d3add32654e80ee105fb2ae7eff3ea0737dc2f744f7049a94b27f3579367756ed762e36285c6b1c798f0462a2e086ba878450fd7979f6ca86f5870ce30211f60fc3074cff85195d02feff601ed2d21ddc9b6a3c9ff0bcce2327eb348fbd00c5d4d43ee8030b3419b6766143478913c74731b1e04665dd874011681fcd246e07c30f60d68bf070ce09b4a0b0f6bb8059d8b899f2f308d4d452f26d6116a0b613342b42ef203ce72047229c3a45c95b3403847a9012f9297752013da8c9103d079cfa97dce4170182afe9f2ddff9dbaf22305a0f808d096b43cc16121b1144b43d61a975f7277a7f2885b2194fdbc2a3b9f5b96df2bf652afb0c88e5211a3b0870c2c436f719169e7049a774948c8cc9ada7b1471dab1fc535c966aef1302c2127ce6aa88298f1ef2258031a53b275a3a563d99f4b41347a0338e4c780ad8a43f07999e80b2b7242274837da341b562f0c5c4daff1b182fd81299f1575bc1d8fc579b826de6f56e13b41db18d6447fef8a68d505e30bf45eeb0a288556571d8ffbce4da4e1d1816eaaf18fd888bf10b220818453ebe4c8028a38bee971cad8846412a257bbf639cf24c7cc70133386f2e1bdbfd95bd6caebd3053a61ed59e05094b5c8d6431bd115791ac5e47e6ba66961f61157a949c41fdb00609d7141a02cff48e85d5cbad2ce8e71d7f3effbb0024b6722f1bb4f7069717929b15601d3fbe99081b6062d2aab2da66573fa4aa97145d62d057fe56a2afbeb1ae49078588f99d048155372b17e45b2f89273a3dc6793be09bb5cdd7ff7a389fc78ac9e894917d68abb1871caa250f779209d21dd95e04ebbf5cd3c048984f0cd1bb679e0420a0701a11582d9c4ef7f1983cb1f3ce73dd8de7146fc238cb01d795b119244111f3761359baa46376d4c77ed35c576e5c853f0769c4b3d638328a4deecd5bc78aa8f9d781badd82c32203b8a465bb3023820c000d7a89ab0768cc04f1ea189bf86244db21917aad0d05721168ed44f8d9aebe39e48f9470f6e9a4e59c0ecf44ac2750a37ea80088a01f0ef9fecf6fbafc98a65d5041a4ee5c674158d04f203b70c0c8a62c6db52bcbd6e4524fa999361a34caf582e29431ec5366e5101efaa25a36e926694c1d491959d7ff2c91d5fa2a93da2deadcf95d0c03808575d269c40dcffb5b9cc7aecef2f7e28b7d1cb5b171ea67c14ff271d61356fb3952c6176ba363bff1910b97a595da438c855c4eddedb12f458629a73a048cef1e4b1d278edc811520bee964171965b6cd1d399ca3397a6abd3791f5f7f035dd0300a66776e1fcd0a4edd98f35f2b01924a154834ccac3539909f5f5bce638b8c7883efd00d4160f0bd92aed871aeec8ad812e7a95bab711031663029e8ee4ab647fd38270efb4a0943912a4608be551a6036095e337da92178d2b5ec7b574f027c18936dd2ec1a8a8044c1834857578cb7823fe89f7cf026b8574807f553ae5054f1b1c5a8d85856d5935d4d0e16ba0101d9371ac3d6726c1d63b4378914e8050bcfb07f8b8d9fe3ec995dadb212e3eb67b06095f40f0f58a6e0ecb8f6d61f2cbfdcdd01e0556029e8e61d7334d4217ab9f3bfc1932b96f2a425a41a80831e2c3c7076b883e02cb12a2177fe7dd9241a233fb9e3e8b613353c8a6726d4f3912d09f533de4dc6bf9e0882b59210dc5ff75f97ee1abcb2e1c4e69bbe7768d075353a1242df5f856b0794448291bec3172e14e5da77b442535ac02b205ccca0d4e29c320b1b4d1a5e8c56a3d02e65c96fdd52537e728518d429dcee39716f2b6bcbf47bf06d1fb3517320916c1cf508047754d2860a4669e451db59b412564b83ba7f5d2fff03e454d4af8aa9f08100f0445301fb528c0150dfb9e7835098c91275ea1e5a8851db6032a4a8ba3d5ce4cc1f20a00405f5b0cfe32bc64b81ade0d8aef212cf30508539da7cd6246fdfb8a684e6c21f6f8a342e225c881ebbbcefd94d4218a6e26291acf3a1e159f6b20e9f29ce75b283836c649fef47ec829584054cd3779446c06d62e379b7d4b6bf8082c74ec6ecc0bd6d81e9fe585b6594f6bdab4c586bc473'),
	(12, 4973836660098727936, 48, 1054170163, 'down/replaced/replaced.45069e1700000000.0000000048.3ed55c33.sat', 2, 1, '\x8953540121ed94f1cb00000000179e064502d5625bada369351caaceb62c7265706c61636564813ba34abc57eb86a71b4bc6759b6cf69d0154a12046c7b951b0e42f5fa343ba344e3c0aa17175d73d51840dad3d5a6087b3ded0f8f282609117416754253fa6de46ec237357634fda309238a0edb49d97a9bbdec5e8e2be888ec7bf9a61c2e90e93d74d7be72ee71221b51e606f81f664d453aba39881e976cc3666c060724cdfa996bb6e57cf51c1eebf89a59acbd20c75ea86623be48020b3ed998dfe26946d35b31019c9621dd41929d3fa55830127204c153b24cb140333730405536713ad2780bb3c8f6c784d4bcd33cacc0503ceea2bc287fe4c5d5137c120a6d4bb9f0333faf3734d259a9afbbbee8b1fedbc27adf87224352601c4480873823cd78758511230f6b87a2bf0bed68a63f2e8baa6d5d2d1b0546d326d858136169cce1d234fb3a08f38047aacb3080e8b73522243e8f77ef6524c7fab6fb7e81ec763540f6201a123e98ba995dacf69e81a215eb41905e2915907b1881c704c016c00008223d3e35b9006b5512fa4602a5b151828bb63fc882e0f2af06c2721fb42da4005403220768e6216c2001a11d616a585d6af9d70c7194ab5ee52acbcad7c59e2ae1397b36a8ae8615a7e52be0b551b6812ef2d5e4a0115708e3682fbad2b20a207885d08554835c20412213d170c3c40cec44c029ffebea2e73f4cc4f13b2ed2a0cdb3aa9b1c148175ff94c0a6d764a58c723ba1446a635dc28df61dc162dc8d7e3f700f4d7141830734cc347f762d7e502f91b449dd7774933d7f2364a6f3f943ede6985a385782d4978598aef84cca67102bcf23c46722325f7fe83fd9eb7a1f221357cf67893f84a5af8b167e79b9c029bd23f4e279c47cdc021ccba45115c44a2e228cd91a124bac115ebe827a0addb77faccaf1f83c1a8447f989681597469888b7efd54e83d271cf0d2cfb333b26ac49c825f2dbcf613df36d0d2fff16cf8e74f2dadc0a970d321f8ab96f2b2221e2d41647e34d5f93605ae3eedfeccc988feb55311b584f4c2d2cf5cc5b159ef8b8024dcea01b344555036598a48658137da8799b6849bc95d2c9e487fe46f07d41993c16aacdb90cbf7a94c09c4448a4fe9e27fbc0a96788b4fa6f581dffab09419a494860cc0a34b42d2ea119c1016e0740ee5363d29c8dc8aa659bf755bf1fea6cc553f288a3121c34fa42c943af04941b7aadeaf7d1815fafdc2894ebf5737dbf507df97859734fabd65066e84c7a820dcc1cab2e653cacb5c9fbed799c01e14d01b17a5c647987c93093e2b0ab937088926df992282d968b03dad18c3c60e0b36b487d247a37632ca71263da7dac5c5139a891dc3c63e11de148446ce45d9b3a445cc6a5b9d12d64bf835cf7eeac86f75e585b2d85b9f54a4c6eb8c6ccb911e0a7f8b302b4b4d7166f2172339806d4ea88e2dd4bb41bf81c7923422fb98cc730ab7d2df79a2488171c7f783bb9eb8737c6327023087c3692743fdaf1ba9f444f1480b341ab18cf2f7861995d0d358df25add215dedeca5a3547d5048ca77df9b26f2bfcd8cc779b76b1616a214a07358ddff2f062347d0abf6fdfd67095c492af1a3a66ddbf94a730c737f107c46ce056065cebe941d74dcd1938d8098a79379c2cb5c0af49e8f0cddb987edcb224f89720eb032d0d15eb0945e871561aafd7acaafc9a3172d0c6df6fa9c7977cc32a1970e7704d5678c9a3ae53cde46ddd811a6c50c06ee041e1f921655bdd646941d0ad11a29383a11a1adbe892b473fd75bfaa4f424b12e17223f89eee0bec7412d99fc57d9910cb205b5e8d98102902fe5a484fd6d258ef2bf7d272ca3e84a6953dc2fb1acf4a70fc1413d7c85ac18b5ba88b21cfa32b939ccde8e6295d139a12c499ef85cbf1c7e1eb1f1c404044dea3139c9f9823e7445cb8d147213db7c18e6970a5d203c162386161c8d7fc8a15f2881a0ec8a94bd2e62ce0cd1c3ca9b8eface944ce3cbad551a977898f7cee19f0a835ba4d53461db275fb3c0f9e370c810ee9da8'),
	(7, 3411921521726193664, 48, 1054170163, 'down/stopped/stopped.2f59948c00000000.0000000048.3ed55c33.sat', 2, 1, '\x8953540120ed94f1cb000000008c94592f02c36bdb810ee1739015ab983773746f70706564e8897fb96562a6f1a3a94ebe372be1410c778c6e65881c801f00063a9b328762448f288e6d7c84eb8a96271ca888f76fbf5076c202ca37cbb85b12a8d55b5a543b05bd8bdda598a873d3e8b6a120a9ef00ca73f7202914af29f148b27e998ba90cf38c5f275eda1b10cdd9216568b33376986b656afcdbaf138c7173e469b459e136a8bffe7123e702ba2597355b007c666e12914b7770a5cec0055fceee6be8720b6af7fd14fe1418b5199e1b6ff47ce62cbe6af12b035470e1ce8d9455ce4b096fb8d367facab3303f1d73384ee297d9820eb5d1dabe825c3b14cff904bd054063df782922cb184000680d753c12d12362a5d09f80c8423f07200b77b34eaad7010c8b06be6fd2dca520358db2b3dc15dfa884076641c9ef7bcbb4afa68e8b6baa7b46f04c2ae706730a0e1644dd3f1e4e64c8e92cf3354726e9e4bcd2ee4aeef2de6520d099737703f19c09d318a461cd9dc3cdf30e974170f972a3b45aca0a44658a8be94fcf0a619d3107ca2381ead8dd9caf56dacf6c5de9b5bbfd3b93426035fc40dd881739323715757a2c9a64917d7ecdb34a207da674811aa278805f9863726d7028d578e5c94e57bd8edf56009406bcf8d3bc125491066fb8df3a1e45026215ea725c8c4400d39c7ed461a18e60a20ac181eb38eadc6bbf06fde90d3d095cee169cbb7be42ad0290abddfd63dba279a50f52250945322a77aacaa70fc0b941f71b39ecec9ecf017b03e45ebbee0223514bc0b6e99a3b32c0e3edc7ee0327d86ee2be31d1e91b4f71d6935ba20765748e81607ce91189dc6fd558830493a5195b6834d6aca9a2536c9b314eb5f77ab8f1a819acb1a66fb21f4afdbce23ce212d1ce8f726ebdd06b4bb3e8213d3a7d95d14a9dcc62d9d4c166599aed2e0c2e606ffac02bd47242873922714c73133bf3e12182f9111e5efd4f2b32ec800ad2e5d1f1346907cf42eef1e0417d8d0259e9475cc6cccdb271119c016bdda4af225a8f1b75b9e78b67f8dc627350b51d8d1ad5ad6604a6b9922854c50863abd547552d59affeac70a03ab06f6cc2282157ad22e95faedf38078e104fe60d6a98ecbea569798214b428614269f2030a75629144e620f56fd0aa5839922ba20ef466f6323a801c84fa40ac4b0738a80911294439bd1001b178e18ebf88b1baa1af1d8b144256abed67fdef33cd4a8829be3661afc67e49eb711208a041caa2c871597d48e16623320b460ed65152bdc82a847106b253bdfd4deb93403125be8fcf2692d93159d93d2252f3ad45ab59389acdd2fe3bddf62bf77ab12aaa304088f8b2c1b9fbe641605a5ea20de44fba59406156eaeaa7beefa4e44ae1ff98d5ae0f272e1af69da54deecc80a5dc96f0d517bb88297c765ed02a84f9858ac94b2847ce88f985a4e3faaf520a5a2fdd3811965c39afc5afc17609f0278b93a704754a871a5844d69f8211bfa8266f708c9cff2895302908b2a22e439482377e13ae14f7c1cee7adb3549ff3d1c7da6ba32ad2225b4d452ae6fa62c3cddae7e646143ea31727f35cede9a23a4dfe6887e67548154febccb76aa87620e625a5d0b164459f07cd2585056e16b98055bdced563fd47c6731b63efc01c0cdc21bfa87f40f20097fcb462c9be679654f653b95188a76ff560b45441dbe6c84414273c053a40a11cd730cf7c1092dc8ddc63b75637c660ff71502adbbc6eb4b61372f547b2da39ed82b8159df68d8be8640781acb33aa045f5d698d6ddab76b834e8565a3d3aa15973caf0401666e6ae9d422195488b39b67aeddfb03a98be91a7e158d4b61c0b533e5f2625781b66394a4bf7f531da0a6cfaa292b3e1b9cfaffc68dd98f571e6776d32e5cee99afcbc74f03c9923bdd4036264815c18ba0c78fe01abe39c13bf00e011fe4cbae485bd63bd963e702bd0078d854d9dff64d6122b58ea34cfe49a05ac5c6b8934910f0011789831e0ce17592cffa0c6524d831f5f0649574c21e4311bec7678661bd275198f6f66fde4ca2d98076e9eca9d3919bcf8349edec229c5b849e1c1f9d4e76b9409bf8a71cca309c557bca47aef1d18980db755f3043d08bc39b3fe5b51a13f7936f9ebfdc68688460bbace635560c9a529307299a180592bef042f083c4e459ca461ea691e1982af9f268e3792219f0f2431fd763856ae999d3e15be9eb60cfe37c4eec9bf1352aca064c090d98f76f11ff94fee0b685f9e3ce5da6c528cf125175967fd1ba80fb885633a0d0fb65ef85401a3fe3c24927e27601f6f4ff3233e5ce5e944b3d35322204ea0435d356ed259d2c03241625146f1a528f2d16ca09c4fe830cec3bd4f126918e44915bce5001feca3db2989c86fba02f9e8db159b8235f2b5ed6664b2dda4f9bb99eb51e6d910202dddeef38ad2ddbb0f4b3f16a4134bd06ff0abbffd0f2a79e33e03bf3703cbb823cd20ddd551a5499e8840f733b6cab58fbe7fc92c8237aa1470639d666711fc4d6638d623b0b9e202daa87d89766a891237c840e7d73d61b3cce04c551d52cda065d9265717dc51504d9896a0e1bbdcf3d4e4b7e31604aa17d080dcab5b9bda2587a83c6c76738a9c07c3ce1'),
	(10, 5294237994859888640, 48, 1054170163, 'down/behind/behind.4978e96800000000.0000000048.3ed55c33.sat', 0, 1, '\x895354011fed94f1cb0000000068e9784902f21dc5b6c51c2831716d763f626568696e64b4c805b1f048c028c5c213637d6450849b15ca60d0cf77b34770e27547ce9a4827da7023553a4b55d40b3457e3f571a31b08872e7920df330195703afa21cfc6477853ce79b4ac85b8c6a9811848d3a00146a1b909e0e6fd09ad0ba94d5b330be07510d2f458c60567852f8f782e3a37a427656bc424b99b0ccd2cb67a6668d73ceb4d63cae9edb88aa8c6fa8ac2e2c668430384423aedc3c06eca5729723e963353813f205d99b9df5a78b0973b63059b500caed91fa135dca0871d130231b93914e63097d31010bda5c5d6a59d67b3183537bbb9e7c536bd8eba52f96ac40c12a2e6f8362176cd1ee5e888b3952354a4ec1e4f44898c72a12059b577f3564a79bf1f5e3956e5b2613d6fe253b82ea456abef9c1d1b0bb8409f287ac5133384d11ffcd910f8c6b5047059950248684555fddcb9809a49a51e663d3b75f72f3aaa9afaef3cd371a806850064f9d51fc81db069b47ace018c469c5ae8089af53374bf9fa8640294546828f3172f4024fa7572b9acb9a662c9bcc6f62af5695922a369a4577f6bd6b8ef3b20f0921d66a10d503a31f693616a548cf11273eec3b8a4850a85102ff1f4121323946877be4a33708a011fa444f1df2b72852da2f099b33d08a0f8a6ab35c5e0a8701a89cb605c00e4b0214fd4f27a0abc4650416c276f4b4bdb27e40dbcbfd77210fc455f932becbb6c9b2c13545c74dbceac8428a150213e4676a466885f52a1832bb28a8f156d2d8d6ebc3a09c1ef0b753daa6a0da8698664a3b16b8306b5a90ef27a21d20df14c1884a7493ff54cf226d2f688395c94c681d0a00a7935ccea1c84dd3956254366deb0379ce241e2bb9329aeba20a3caab3b8dcda9a2623129de1ce67a03afbfd5634420d6b06b5c6333da414a4f17bd5b18ffdaa9056b9ad6a5840ff0de2daeae84399c98e8efaf3ca0b4a31d2620d80bce8d62ff4399979e2e66417da524661055a379b475a06936c62a8f87f34094b6e99054edc32b900ae23ceb1cad45ef5948db43bd69198f261e20f664f6aadebea532295d2db913698fc22d880c79c39e8b4117c08fcb5d3388cf51511500e311757c8aae469b80cd5406a418963860f821e4db5998a89718852b54f47532e71d0c49940d44e5926606b4fcaba139105001366516877c1f6b1930b332409e8971db59b830a35011a0a04270455b097bad4079bacd53031cd396b49870c274b8a8ce0af1cbdd2ca6a1481a243ef64803d978438ac1f3173a239dc737857d4c82b2d64a6555f55e7de0a9921f60bd47ee9f1342617c36d48195b70ad34bc215b72f56abf9683f00919a0a6d6be275b3950d16232d9fa47152ad9a3d12e6458c1609d31e561bf53b32a76c5a46a805b69163879dd7be2ac30ab520b689a8981a73815e60eadbaecba040998c2c1f66209b2d378dad60b3f3e60a7c2a5c8368a0ab6697ebef341b5fb38feba69d039e3eba203fe27e4a58c059858fefec440d4ed362dddceaf9da8116cb417fd393ef887f3edb8b10bf0893219300285391e00549f8e0580586de3a3503911567787a71706949b640efff9214860dedf0fc1c6c24eafd9f523b5399a6ed51e8fa5b8538b8048dd317c2727f4fd48692f49b9821fbbff09739ff74e11b539a43ef8dbab8f26d43d13e96b0c77c66aa8f033705c59f5f8ba4f3af68fe760bd940629121d8b395eaf52a6fe772b6796f16eb0ba4836122ee854e8d248f97ad8f8521d6f7d6163fda8ccb9f266fe821b7d70cf387d293fb65c1eccfcb25210cff5dad521872106025a07566671dc48e97b0d4a139d9824410461a2299bcbf4f7546845863359fef1b6092737e0d37cb565e35ee9720c47ace649150e4b0ec80961320dfbc845b522796390b3091ea0a69c7df2544e161db2f87d21f5031f80a591139e304080408a46b162b84a377523183fa6ed876b891ee9ba37101499be77f094f18ba67574e85f164150df2cabc333b7ce28f3d498cf5e7ee08aec48b0eb9d1158914cbaf454abcbc2830e47e5b4f73587f704da187e74f982953e7d23518164ee6a6f6c8cffc3b54b3cc6a1d472fd482b7ca437418a2fe20b491329b34d4c195f250bae8ade19605590a848aee56f043f13c2be3d3ca68b836d169101115424cb2dc776308c5507b739d74712ba608b583dc2492b0c7533885d981bfad943c03d5634b5f721a36e9e269fb0afc2e743aa17a4558dc19e73ba41eb8d438e31e796db68dd210f45df5401d8534d20af54ecef6b0dcac5d305850c11f2e259f5a173269ec2bee8da23e949143bd258ed2249c91f70370ddf6d76cae7636db1b8ccb5171fca4fb0fdb5c693a53b97db1734ddd7fe97f9ad7a28de13557d01f90cfa16cf3227a351173075e7c8ec574e70e831fabc91d96d810fcfe0e2a5fb6a4dbd87da05d4743384ff95d44d3d305d2c54f6ae071cab368282760287fa160f942732faebbac222b551038a8030341d0ac83577a9717f924f3f33738187c44e094f9778c1b9265761465fdaf21907fdb9aa15e340a78f86484'),
	(2, 6950441563893792768, 50, 3451781862, 'down/busy/busy.6074edc700000000.0000000050.cdbe02e6.sat', 4, 1, '\x895354011ded94f1cb00000000c7ed746002cc2af6e712176a6f50b334ba6275737932d769f6a472bb466f88c3f0e9dceb0fbc3005ee5a4d7b091f1da9be69976088425fd99c29ca115e5c069b7c78c86d674df938434d0a1c87eb1cfe7f3084c83ce214c8cf32ccc48557e2c16b5a4a84702eeedf1611760eec27f4b90c22de57061e95db03922a95a767277d3bbe1527e1581ae6'),
	(12, 4973836660098727936, 50, 3451781862, 'down/replaced/replaced.45069e1700000000.0000000050.cdbe02e6.sat', 2, 1, '\x8953540121ed94f1cb00000000179e064502f82ec50d2161d50e2edbeaf47265706c61636564d10eb33959c4484a675c074e25f6f5a4ac7180ea587b275ace0ab1b0a45b6498a0f2aef39fd690ffaa13908ab2b9d8705a9e6b5ca9b9b32256f53c4f1453c2a1dd7419f6ec7863e206fd47e5835ef3d428492862de935e59848585c88124a78db327a3a0fab9a80868');
INSERT INTO public.satchel_incarnations VALUES
	(8, 2750954058058563584, 0, '{"Node":8,"Name":"silent","ID":2750954058058563584,"Heard":"2026-11-29T12:00:02.006758718Z","Base":8,"Acked":{"Number":8,"ID":1825669082},"Last":{"Number":14,"ID":4164559998},"Schema":1,"SentSchema":1,"Retain":2592000000000000,"Dormant":true,"Granted":{"4":216123,"5":216001,"6":4295183296},"Keys":24000}'),
	(5, -3543543942723141632, 1, '{"Node":5,"Name":"refusing","ID":14903200130986409984,"Heard":"2027-01-04T12:00:17.122883451Z","Up":{"Number":7,"ID":3468992629},"Txs":9,"Base":31,"Acked":{"Number":31,"ID":1654513837},"Last":{"Number":48,"ID":1054170163},"Told":3,"Schema":2,"SentSchema":2,"Retain":2592000000000000,"Owed":true,"Next":{"Reloads":[{"Table":4,"Of":4096,"Buckets":[2003,2772]}],"Retry":true},"Check":{"Repair":true,"Started":"2027-01-03T12:00:11.738704524Z","Finished":"2027-01-03T12:00:12.35990706Z","Rows":0},"Refusal":14,"Granted":{"4":144123,"5":144001,"6":4295111296},"Keys":24000}'),
	(9, -8387770867924336640, 1, '{"Node":9,"Name":"ahead","ID":10058973205785214976,"Heard":"2027-01-04T12:00:17.44464179Z","Up":{"Number":1,"ID":3655628654},"Txs":1,"Wrote":51,"Base":17,"LostBefore":18446744073709551615,"LostTo":17,"Acked":{"Number":45,"ID":1234938799},"Last":{"Number":45,"ID":1234938799},"Schema":2,"SentSchema":2,"Retain":2592000000000000,"Owed":true,"Refresh":true,"Await":1,"Restored":true,"Next":{"Restored":true,"NewBlocks":true},"Granted":{"4":240123,"5":240001,"6":4295207296},"Keys":24000,"Tally":{"Files":1,"Transactions":1,"Changes":1,"Bytes":136}}'),
	(6, -4985566860029198336, 0, '{"Node":6,"Name":"paused","ID":13461177213680353280,"Heard":"2027-01-03T12:00:17.014960351Z","Base":17,"Acked":{"Number":17,"ID":598300187},"Last":{"Number":48,"ID":1054170163},"Schema":2,"SentSchema":2,"Retain":2592000000000000,"Granted":{"4":168123,"5":168001,"6":4295135296},"Keys":24000}'),
	(10, 5294237994859888640, 1, '{"Node":10,"Name":"behind","ID":5294237994859888640,"Heard":"2027-01-04T12:00:17.450311011Z","Base":17,"LostBefore":47,"LostTo":17,"Acked":{"Number":45,"ID":1234938799},"Last":{"Number":48,"ID":1054170163},"Schema":2,"SentSchema":2,"Retain":2592000000000000,"Lacking":true,"Granted":{"4":1068123,"5":1067997,"6":4296035297},"Keys":24000}'),
	(4, 1588851743028936704, 1, '{"Node":4,"Name":"lapsed","ID":1588851743028936704,"Heard":"2027-01-04T12:00:17.458828913Z","Up":{"Number":2,"ID":340366711},"Txs":2,"Base":47,"Acked":{"Number":47,"ID":1224776736},"Last":{"Number":48,"ID":1054170163},"Schema":2,"SentSchema":2,"Retain":2592000000000000,"Owed":true,"Lacking":true,"Next":{"Reloads":[{"Table":4,"Of":1,"Buckets":[0],"Compare":2}]},"Check":{"Repair":true,"Started":"2027-01-04T12:00:17.120737878Z","Rows":0},"Granted":{"4":120123,"5":120001,"6":4295087296},"Keys":24000,"Tally":{"Files":1,"Bytes":144}}'),
	(3, -9187032902678872064, 0, '{"Node":3,"Name":"copied","ID":9259711171030679552,"Heard":"2027-01-03T12:00:09.175289371Z","Up":{"Number":3,"ID":253291761},"Txs":3,"Wrote":22,"Base":21,"Acked":{"Number":21,"ID":4006978677},"Last":{"Number":48,"ID":1054170163},"Told":1,"Schema":2,"SentSchema":2,"Retain":2592000000000000,"Check":{"Started":"2027-01-04T12:00:17.238406201Z","Rows":0},"Granted":{"4":96123,"5":96001,"6":4295063296},"Keys":23998}'),
	(3, -9187032900084856638, 0, '{"Node":3,"Name":"copied","ID":9259711173624694978,"Heard":"2027-01-04T12:00:17.120038646Z","Up":{"Number":2,"ID":369778052},"Txs":3,"First":1,"Wrote":23,"Base":24,"Acked":{"Number":24,"ID":1748652319},"Last":{"Number":48,"ID":1054170163},"Told":1,"Schema":2,"SentSchema":2,"Retain":2592000000000000,"Check":{"Started":"2027-01-04T12:00:17.238428894Z","Rows":0},"Granted":{"4":372123,"5":371997,"6":4295339297},"Keys":59995}'),
	(2, 6950441563893792768, 1, '{"Node":2,"Name":"busy","ID":6950441563893792768,"Heard":"2027-01-04T12:00:17.457447012Z","Up":{"Number":3,"ID":3272076213},"Early":{"Number":5,"ID":754660592},"Txs":6,"Wrote":51,"Base":48,"Out":[2],"Acked":{"Number":48,"ID":1054170163},"Last":{"Number":50,"ID":3451781862},"Told":4,"Schema":2,"SentSchema":2,"Retain":2592000000000000,"Owed":true,"Lacking":true,"Granted":{"4":72123,"5":72001,"6":4295039296},"Keys":23997,"Tally":{"Files":1,"Transactions":2,"Changes":2,"Bytes":144}}'),
	(13, 8786353840266936320, 0, '{"Node":13,"Name":"invited","ID":8786353840266936320,"Dormant":true}'),
	(15, 4739961453014941696, 0, '{"Node":15,"Name":"unfinished","ID":4739961453014941696,"Base":49,"Acked":{"Number":49,"ID":1836635364},"Last":{"Number":49,"ID":1836635364},"Schema":2,"SentSchema":2,"Retain":2592000000000000,"Granted":{"4":1092123,"5":1091997,"6":4296059297}}'),
	(14, 1106704654319747072, 1, '{"Node":14,"Name":"adopted","ID":1106704654319747072,"Heard":"2027-01-04T12:00:17.443022063Z","Owed":true,"Refresh":true,"Next":{"NewBlocks":true}}'),
	(1, -8107479000084905984, 1, '{"Node":1,"Name":"rejected","ID":10339265073624645632,"Heard":"2027-01-04T12:00:17.459624345Z","Up":{"Number":3,"ID":3096650555},"Txs":15,"Wrote":51,"Retried":19,"Undone":18,"Base":19,"Acked":{"Number":19,"ID":2405093257},"Last":{"Number":48,"ID":1054170163},"Told":19,"Schema":2,"SentSchema":2,"Retain":2592000000000000,"Owed":true,"Lacking":true,"Wants":[{"Table":5,"Count":143930,"Stop":48001}],"Granted":{"4":48123,"5":48001,"6":4295015296},"Keys":10,"Tally":{"Files":1,"Transactions":1,"Changes":1,"Bytes":180}}'),
	(7, 3411921521726193664, 1, '{"Node":7,"Name":"stopped","ID":3411921521726193664,"Heard":"2027-01-04T12:00:17.464044353Z","Up":{"Number":4,"ID":3965769510},"Partial":{"Number":5,"ID":4196691490},"Txs":7,"Wrote":47,"Base":36,"Acked":{"Number":36,"ID":1029378815},"Last":{"Number":48,"ID":1054170163},"Told":2,"Schema":2,"SentSchema":2,"Retain":2592000000000000,"Lacking":true,"Check":{"Repair":true,"Started":"2027-01-03T12:00:14.218457999Z","Finished":"2027-01-03T12:00:14.748955572Z","Rows":0},"Granted":{"4":192123,"5":192001,"6":4295159296},"Keys":24000}'),
	(12, 4973836660098727936, 1, '{"Node":12,"Name":"replaced","ID":4973836660098727936,"Heard":"2027-01-04T12:00:17.463743649Z","Up":{"Number":6,"ID":4084064762},"Txs":7,"Base":44,"Acked":{"Number":44,"ID":548003772},"Last":{"Number":50,"ID":3451781862},"Told":2,"Schema":2,"SentSchema":2,"Retain":2592000000000000,"Owed":true,"Lacking":true,"Verify":true,"Check":{"Started":"2027-01-04T12:00:17.475184672Z","Rows":0},"Granted":{"4":396123,"5":395997,"6":4295363297},"Keys":24000}');
INSERT INTO public.satchel_litter VALUES
	('down/ahead/ahead.8b98a6d600000000.0000000048.3ed55c33.sat'),
	('down/busy/busy.6074edc700000000.0000000048.3ed55c33.sat'),
	('down/lapsed/lapsed.160cbc3e00000000.0000000047.49009c20.sat');
INSERT INTO public.satchel_log_2 VALUES
	(71, 0, 4, NULL, 2, NULL, NULL, '1'),
	(72, 0, NULL, NULL, 3, NULL, NULL, '299'),
	(73, 0, NULL, NULL, 1, NULL, NULL, '3');
INSERT INTO public.satchel_log_4 VALUES
	(65, 2, 256, NULL, 2, NULL, NULL, '21', '0', '2', '1'),
	(74, 0, 16, NULL, 2, NULL, NULL, '22', '0', '2', '2');
INSERT INTO public.satchel_log_5 VALUES
	(64, 9, NULL, NULL, 1, NULL, NULL, '216001', NULL),
	(66, 2, NULL, NULL, 1, NULL, NULL, '48001', NULL);
INSERT INTO public.satchel_log_6 VALUES
	(67, 1, NULL, NULL, 1, NULL, NULL, '4296059297');
INSERT INTO public.satchel_log_9 VALUES
	(68, 0, NULL, NULL, 1, NULL, NULL, '91'),
	(69, 0, 2, NULL, 2, NULL, NULL, '21');
INSERT INTO public.satchel_losses VALUES
	('3', '\x0106', 19, 7, '\x0002'),
	('list list everyone:', '\x00', 38, 7, '\x0016'),
	('list list routes:integer', '\x0116', 38, 7, '\x0016'),
	('list param band:band', '\x03036c6f77', 38, 7, '\x001602'),
	('1', '\x0102', 38, 7, '\x0016'),
	('1', '\x0104', 38, 7, '\x0016'),
	('1', '\x0106', 38, 7, '\x0016'),
	('1', '\x0108', 38, 7, '\x0016'),
	('1', '\x010a', 38, 7, '\x0016'),
	('1', '\x010c', 38, 7, '\x0016'),
	('1', '\x010e', 38, 7, '\x0016'),
	('1', '\x0110', 38, 7, '\x0016'),
	('1', '\x0112', 38, 7, '\x0016'),
	('1', '\x0114', 38, 7, '\x0016'),
	('1', '\x0116', 38, 7, '\x0016'),
	('1', '\x0118', 38, 7, '\x0016'),
	('4', '\x01de01', 38, 7, '\x0016'),
	('4', '\x01e001', 38, 7, '\x0016'),
	('3', '\x0102', 38, 7, '\x0016'),
	('3', '\x0104', 38, 7, '\x0016'),
	('5', '\x01829d20', 38, 7, '\x0016'),
	('8', '\x030161', 38, 7, '\x001602'),
	('9', '\x01de01', 38, 7, '\x0016');
INSERT INTO public.satchel_meta VALUES
	('memo failures', '{"Count":1,"Since":"2027-01-04T12:00:17.477867222Z","Last":"the disk is full"}'),
	('memo alerts 6b38567156d6c2855c8d345b', '{"At":"2027-01-02T13:38:23.432962764Z","Told":{"fork":["copied"],"node-keys":["rejected"],"rejects":["5","7","8","9","10","11","12","14","15","17","18","19"]},"Rested":{"fork firing":"2027-01-02T14:38:23.432962764Z","node-keys firing":"2027-01-02T14:38:23.432962764Z","rejects firing":"2027-01-02T14:38:23.432962764Z"},"Unsent":[{"id":"QWCBAY256ZL6E7M7ZPKTBU57MH","at":"2027-01-02T13:38:23.432962764Z","condition":"rejects","state":"firing","text":"12 rejects are open: 5, 7, 8, 9, 10 and 7 more","advice":"Correct and retry, or discard. Until then the work is not in the hub''s tables.","count":12,"subjects":["5","7","8","9","10","11","12","14","15","17","18","19"],"total":12},{"id":"GARR73JVBQ5VPWGQ75ZMGESWNM","at":"2027-01-02T13:38:23.432962764Z","condition":"node-keys","state":"firing","text":"1 node is low on keys: rejected","advice":"Have them sync: their next files bring more.","count":1,"subjects":["rejected"],"total":1},{"id":"VMV6CQS373BA74I756ISKY2NNP","at":"2027-01-02T13:38:23.432962764Z","condition":"fork","state":"firing","text":"1 node was restored or copied in the last day: copied","advice":"After a restore, settle any fork rejects. If two machines share a database, give one a node of its own.","count":1,"subjects":["copied"],"total":1}],"Sender":"DQDZLX35U5QFCDIGEZAMQG6CMZ","Lease":"2027-01-02T13:39:23.442276929Z"}'),
	('plan', '{"Tables":[{"ID":1,"Name":"region","Namespace":"public","Columns":[{"ID":0,"Name":"id","Type":"INTEGER","Native":"integer","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":1,"Name":"name","Type":"TEXT","Native":"text","Affinity":1,"NotNull":true}],"Key":[0],"Indexes":[{"Unique":true,"Terms":[{"Column":"name"}]}],"RowID":true,"Label":"region","Fields":[{"ID":1,"Name":"name","Column":1,"Mask":2,"Merge":{"Rule":"reject"}}],"KeyFields":[{"ID":0,"Name":"id","Column":0,"Mask":1,"Merge":{"Rule":"reject"}}],"LastColumn":1,"Rules":[{"Text":"{list: everyone}","Accept":7,"Test":-1,"List":"list everyone:"}],"Routing":[0],"Accept":0,"Was":[{"Text":"{list: everyone}","Accept":7,"Test":-1,"List":"list everyone:"}]},{"ID":2,"Name":"item","Namespace":"public","Columns":[{"ID":0,"Name":"id","Type":"INTEGER","Native":"integer","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":1,"Name":"name","Type":"TEXT","Native":"text","Affinity":1,"NotNull":true},{"ID":2,"Name":"price","Type":"INTEGER","Native":"integer","Affinity":3,"MaxInteger":2147483647},{"ID":3,"Name":"cost","Type":"INTEGER","Native":"integer","Affinity":3,"MaxInteger":2147483647}],"Key":[0],"Checks":[{"Name":"paid","Expression":"(\"price\" \u003e 0)"}],"RowID":true,"Label":"item","Fields":[{"ID":1,"Name":"name","Column":1,"Mask":2,"Merge":{"Rule":"reject"}},{"ID":2,"Name":"price","Column":2,"Mask":4,"Merge":{"Rule":"reject"}}],"KeyFields":[{"ID":0,"Name":"id","Column":0,"Mask":1,"Merge":{"Rule":"reject"}}],"LastColumn":3,"Rules":[{"Text":"all","Accept":7,"Test":-1}],"Routing":[0],"Accept":0,"Was":[{"Text":"all","Accept":7,"Test":-1}]},{"ID":4,"Name":"shop","Namespace":"public","Columns":[{"ID":0,"Name":"id","Type":"INTEGER","Native":"integer","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":1,"Name":"region_id","Type":"INTEGER","Native":"integer","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":2,"Name":"owner_id","Type":"INTEGER","Native":"integer","Affinity":3,"MaxInteger":2147483647},{"ID":3,"Name":"name","Type":"TEXT","Native":"text","Affinity":1,"NotNull":true},{"ID":4,"Name":"town","Type":"TEXT","Native":"text","Affinity":1},{"ID":5,"Name":"phone","Type":"TEXT","Native":"text","Affinity":1},{"ID":7,"Name":"credit","Type":"INTEGER","Native":"integer","Affinity":3,"NotNull":true,"Default":"1000","MaxInteger":2147483647},{"ID":8,"Name":"owed","Type":"INTEGER","Native":"integer","Affinity":3,"NotNull":true,"Default":"0","MaxInteger":2147483647},{"ID":9,"Name":"seen","Type":"TEXT","Native":"text","Affinity":1},{"ID":10,"Name":"closed","Type":"INTEGER","Native":"integer","Affinity":3,"NotNull":true,"Default":"0","MaxInteger":2147483647}],"Key":[0],"References":[{"Columns":[1],"Table":"region","To":["id"]},{"Columns":[2],"Table":"owner","To":["id"]}],"Indexes":[{"Name":"shop_region","Terms":[{"Column":"region_id"}]}],"Checks":[{"Name":"shop_check","Expression":"(\"owed\" \u003c= \"credit\")"}],"RowID":true,"Label":"shop","Fields":[{"ID":1,"Name":"region_id","Column":1,"Mask":2,"Merge":{"Rule":"reject"}},{"ID":2,"Name":"owner_id","Column":2,"Mask":4,"Merge":{"Rule":"reject"}},{"ID":3,"Name":"name","Column":3,"Mask":8,"Merge":{"Rule":"reject"}},{"ID":4,"Name":"town","Column":4,"Mask":16,"Merge":{"Rule":"reject"}},{"ID":5,"Name":"phone","Column":5,"Mask":32,"Merge":{"Rule":"sql","SQL":":incoming"}},{"ID":7,"Name":"credit","Column":6,"Mask":128,"Readonly":true,"Merge":{"Rule":"reject"}},{"ID":8,"Name":"owed","Column":7,"Mask":256,"Merge":{"Rule":"add"}},{"ID":9,"Name":"seen","Column":8,"Mask":512,"Merge":{"Rule":"max"}},{"ID":10,"Name":"closed","Column":9,"Mask":1024,"Merge":{"Rule":"reject"}}],"KeyFields":[{"ID":0,"Name":"id","Column":0,"Mask":1,"Merge":{"Rule":"reject"}}],"LastColumn":10,"Rules":[{"Text":"{list: routes, by: region_id, where: \"closed = 0\"}","Accept":7,"Test":0,"List":"list routes:integer","By":[1]},{"Text":"{list: covers, by: id, accept: [update]}","Accept":2,"Test":-1,"List":"list covers:integer","By":[0]}],"Routing":[0,9,1,2],"Tests":["closed = 0"],"Accept":7,"Bits":32,"Instead":{"3":"UPDATE shop SET closed = 1 WHERE id = :old.id"},"Was":[{"Text":"{list: routes, by: region_id, where: \"closed = 0\"}","Accept":7,"Test":0,"List":"list routes:integer","By":[1]},{"Text":"{list: covers, by: id, accept: [update]}","Accept":2,"Test":-1,"List":"list covers:integer","By":[0]}]},{"ID":3,"Name":"owner","Namespace":"public","Columns":[{"ID":0,"Name":"id","Type":"INTEGER","Native":"integer","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":1,"Name":"name","Type":"TEXT","Native":"text","Affinity":1}],"Key":[0],"RowID":true,"Label":"owner","Fields":[{"ID":1,"Name":"name","Column":1,"Mask":2,"Merge":{"Rule":"reject"}}],"KeyFields":[{"ID":0,"Name":"id","Column":0,"Mask":1,"Merge":{"Rule":"reject"}}],"LastColumn":1,"Rules":[{"Text":"{referenced_by: shop}","Accept":7,"Test":-1,"By":[0],"Via":4,"Theirs":[2]}],"Routing":[0],"Accept":0,"Was":[{"Text":"{referenced_by: shop}","Accept":7,"Test":-1,"By":[0],"Via":4,"Theirs":[2]}]},{"ID":5,"Name":"visit","Namespace":"public","Columns":[{"ID":0,"Name":"id","Type":"INTEGER","Native":"integer","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":1,"Name":"shop_id","Type":"INTEGER","Native":"integer","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":2,"Name":"note","Type":"TEXT","Native":"text","Affinity":1},{"ID":3,"Name":"photo","Type":"BLOB","Native":"bytea","Affinity":0},{"ID":4,"Name":"ping_id","Type":"INTEGER","Native":"bigint","Affinity":3}],"Key":[0],"References":[{"Columns":[1],"Table":"shop","To":["id"],"OnDelete":"CASCADE","OnUpdate":"CASCADE"},{"Columns":[4],"Table":"ping","To":["id"],"Deferred":true}],"Indexes":[{"Name":"visit_shop","Terms":[{"Column":"shop_id"}]}],"RowID":true,"Generator":true,"Label":"visit","Fields":[{"ID":1,"Name":"shop_id","Column":1,"Mask":2,"Merge":{"Rule":"reject"}},{"ID":2,"Name":"note","Column":2,"Mask":4,"Merge":{"Rule":"reject"}},{"ID":3,"Name":"photo","Column":3,"Mask":8,"Merge":{"Rule":"reject"}},{"ID":4,"Name":"ping_id","Column":4,"Mask":16,"Merge":{"Rule":"reject"}}],"KeyFields":[{"ID":0,"Name":"id","Column":0,"Mask":1,"Merge":{"Rule":"reject"}}],"LastColumn":4,"Rules":[{"Text":"{follow: shop}","Accept":7,"Test":-1,"By":[1],"Via":4,"Theirs":[0],"Follow":true}],"Routing":[0,1],"Accept":7,"Bits":32,"Was":[{"Text":"{follow: shop}","Accept":7,"Test":-1,"By":[1],"Via":4,"Theirs":[0],"Follow":true}]},{"ID":6,"Name":"ping","Namespace":"public","Columns":[{"ID":0,"Name":"id","Type":"INTEGER","Native":"bigint","Affinity":3,"NotNull":true},{"ID":1,"Name":"note","Type":"TEXT","Native":"text","Affinity":1}],"Key":[0],"RowID":true,"Label":"ping","Fields":[{"ID":1,"Name":"note","Column":1,"Mask":2,"Merge":{"Rule":"reject"}}],"KeyFields":[{"ID":0,"Name":"id","Column":0,"Mask":1,"Merge":{"Rule":"reject"}}],"LastColumn":1,"Rules":null,"Routing":[0],"Accept":7,"Renumber":true,"Bits":64},{"ID":7,"Name":"till","Namespace":"public","Columns":[{"ID":0,"Name":"shop","Type":"INTEGER","Native":"integer","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":1,"Name":"day","Type":"INTEGER","Native":"integer","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":2,"Name":"cash","Type":"INTEGER","Native":"integer","Affinity":3,"MaxInteger":2147483647}],"Key":[0,1],"KeyUndeclared":true,"References":[{"Columns":[0],"Table":"shop","To":["id"],"Undeclared":true}],"Label":"till","Fields":[{"ID":2,"Name":"cash","Column":2,"Mask":4,"Merge":{"Rule":"reject"}}],"KeyFields":[{"ID":0,"Name":"shop","Column":0,"Mask":1,"Merge":{"Rule":"reject"}},{"ID":1,"Name":"day","Column":1,"Mask":2,"Merge":{"Rule":"reject"}}],"LastColumn":2,"Rules":[{"Text":"{follow: shop}","Accept":7,"Test":-1,"By":[0],"Via":4,"Theirs":[0],"Follow":true}],"Routing":[0,1],"Accept":7,"Check":"cash \u003e= 0","Pause":true,"Was":[{"Text":"{follow: shop}","Accept":7,"Test":-1,"By":[0],"Via":4,"Theirs":[0],"Follow":true}]},{"ID":8,"Name":"tariff","Namespace":"books","Qualified":true,"Columns":[{"ID":0,"Name":"amount","Type":"TEXT","Native":"numeric(8,2)","Affinity":1,"Decimal":true},{"ID":1,"Name":"code","Type":"TEXT","Native":"text","Affinity":1,"NotNull":true},{"ID":2,"Name":"band","Type":"TEXT","Native":"band","Affinity":1},{"ID":3,"Name":"label","Type":"TEXT","Native":"text","Affinity":1},{"ID":4,"Name":"cost","Type":"TEXT","Native":"point","Affinity":1,"Unusable":"its type, point, is not supported: omit the column, and to send it as text, add a compute that casts it"}],"Key":[1],"Label":"books.tariff","Fields":[{"ID":0,"Name":"amount","Column":0,"Mask":1,"Merge":{"Rule":"reject"}},{"ID":2,"Name":"band","Column":2,"Mask":4,"Merge":{"Rule":"reject"}},{"ID":3,"Name":"title","Column":3,"Mask":8,"Merge":{"Rule":"reject"}},{"ID":5,"Name":"twice","Column":-1,"Compute":"amount * 2","Mask":1,"Readonly":true,"Merge":{"Rule":"reject"}},{"ID":6,"Name":"thrice","Column":-1,"Compute":"amount * 3","Mask":1,"Readonly":true,"Merge":{"Rule":"reject"}}],"KeyFields":[{"ID":1,"Name":"code","Column":1,"Mask":2,"Merge":{"Rule":"reject"}}],"LastColumn":6,"Rules":[{"Text":"{param: band, by: band}","Accept":7,"Test":-1,"List":"param band:band","By":[2]}],"Routing":[1,2],"Accept":0,"Was":[{"Text":"{param: band, by: band}","Accept":7,"Test":-1,"List":"param band:band","By":[2]}],"Resend":[6]},{"ID":9,"Name":"satchel_query_visits","Columns":[{"ID":0,"Name":"shop_id","Type":"INTEGER","Native":"integer","Affinity":3,"MaxInteger":2147483647},{"ID":1,"Name":"total","Type":"INTEGER","Native":"bigint","Affinity":3}],"Key":[0],"References":[{"Columns":[0],"Table":"shop","To":["id"],"Undeclared":true}],"Label":"visits","Fields":[{"ID":1,"Name":"total","Column":1,"Mask":2,"Readonly":true,"Merge":{"Rule":"reject"}}],"KeyFields":[{"ID":0,"Name":"shop_id","Column":0,"Mask":1,"Readonly":true,"Merge":{"Rule":"reject"}}],"LastColumn":1,"Rules":[{"Text":"{follow: shop, by: shop_id}","Accept":7,"Test":-1,"By":[0],"Via":4,"Theirs":[0],"Follow":true}],"Routing":[0],"Accept":0,"Query":{"SQL":"SELECT shop_id, count(*) AS total FROM visit GROUP BY shop_id","Reads":["visit"]},"Was":[{"Text":"{follow: shop, by: shop_id}","Accept":7,"Test":-1,"By":[0],"Via":4,"Theirs":[0],"Follow":true}]},{"ID":10,"Name":"cover","Namespace":"public","Columns":[{"ID":0,"Name":"driver","Type":"TEXT","Native":"text","Affinity":1,"NotNull":true},{"ID":1,"Name":"shop_id","Type":"INTEGER","Native":"integer","Affinity":3,"NotNull":true,"MaxInteger":2147483647}],"Key":[0,1],"Label":"cover","Fields":null,"KeyFields":[{"ID":0,"Name":"driver","Column":0,"Mask":1,"Merge":{"Rule":"reject"}},{"ID":1,"Name":"shop_id","Column":1,"Mask":2,"Merge":{"Rule":"reject"}}],"LastColumn":1,"Rules":[{"Text":"{where: \"driver = :node\"}","Accept":7,"Test":-1,"List":"param name:text","By":[0]}],"Routing":[0,1],"Accept":0,"Reload":true}],"Lists":[{"ID":"list everyone:","Name":"everyone","SQL":"SELECT name FROM satchel_nodes WHERE CAST(CURRENT_DATE AS TEXT) \u003e ''2000''","Reads":["satchel_nodes"],"Volatile":true},{"ID":"list routes:integer","Name":"routes","SQL":"SELECT driver, region_id FROM route","Reads":["route"],"Column":{"ID":0,"Name":"region_id","Type":"INTEGER","Native":"integer","Affinity":3,"MaxInteger":2147483647}},{"ID":"list covers:integer","Name":"covers","SQL":"SELECT driver, shop_id FROM cover WHERE driver = :node","Reads":["cover"],"PerNode":true,"Column":{"ID":0,"Name":"id","Type":"INTEGER","Native":"integer","Affinity":3,"MaxInteger":2147483647}},{"ID":"param band:band","Name":"param band","SQL":"SELECT node, value FROM satchel_params WHERE name = ''band''","Reads":["satchel_params"],"Column":{"ID":0,"Name":"band","Type":"TEXT","Native":"band","Affinity":1}},{"ID":"param name:text","Name":"param name","SQL":"SELECT name AS node, name AS value FROM satchel_nodes","Reads":["satchel_nodes"],"Column":{"ID":0,"Name":"driver","Type":"TEXT","Native":"text","Affinity":1}}],"Requests":{"bill":{"Args":["shop","amount"],"Holds":{"shop":4},"Allow":"SELECT 1 FROM route WHERE driver = :node","SQL":"UPDATE shop SET owed = owed + :amount WHERE id = :shop RETURNING owed"},"count_visits":{"Args":["shop"],"Allow":"SELECT 1","SQL":"SELECT count(*) AS n FROM visit WHERE shop_id = :shop","AtNode":true}},"Watched":[{"Name":"route","Namespace":"public","Columns":[{"ID":0,"Name":"driver","Type":"TEXT","Native":"text","Affinity":1,"NotNull":true},{"ID":1,"Name":"region_id","Type":"INTEGER","Native":"integer","Affinity":3,"NotNull":true,"MaxInteger":2147483647}],"Key":[0],"References":[{"Columns":[1],"Table":"region","To":["id"]}]},{"Name":"cover","Namespace":"public","Columns":[{"ID":0,"Name":"driver","Type":"TEXT","Native":"text","Affinity":1,"NotNull":true},{"ID":1,"Name":"shop_id","Type":"INTEGER","Native":"integer","Affinity":3,"NotNull":true,"MaxInteger":2147483647}],"Key":[0,1]},{"Name":"visit","Namespace":"public","Columns":[{"ID":0,"Name":"id","Type":"INTEGER","Native":"integer","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":1,"Name":"shop_id","Type":"INTEGER","Native":"integer","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":2,"Name":"note","Type":"TEXT","Native":"text","Affinity":1},{"ID":3,"Name":"photo","Type":"BLOB","Native":"bytea","Affinity":0},{"ID":4,"Name":"ping_id","Type":"INTEGER","Native":"bigint","Affinity":3}],"Key":[0],"References":[{"Columns":[1],"Table":"shop","To":["id"],"OnDelete":"CASCADE","OnUpdate":"CASCADE"},{"Columns":[4],"Table":"ping","To":["id"],"Deferred":true}],"Indexes":[{"Name":"visit_shop","Terms":[{"Column":"shop_id"}]}],"RowID":true,"Generator":true}],"Node":{"Version":3,"Tables":[{"ID":1,"Name":"region","Columns":[{"ID":0,"Name":"id","Type":"INTEGER","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":1,"Name":"name","Type":"TEXT","Affinity":1,"NotNull":true}],"Key":[0],"Indexes":[{"Unique":true,"Terms":[{"Column":"name"}]}],"RowID":true},{"ID":2,"Name":"item","Columns":[{"ID":0,"Name":"id","Type":"INTEGER","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":1,"Name":"name","Type":"TEXT","Affinity":1,"NotNull":true},{"ID":2,"Name":"price","Type":"INTEGER","Affinity":3,"MaxInteger":2147483647}],"Key":[0],"Checks":[{"Name":"paid","Expression":"(\"price\" \u003e 0)"}],"RowID":true},{"ID":3,"Name":"owner","Columns":[{"ID":0,"Name":"id","Type":"INTEGER","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":1,"Name":"name","Type":"TEXT","Affinity":1}],"Key":[0],"RowID":true},{"ID":4,"Name":"shop","Columns":[{"ID":0,"Name":"id","Type":"INTEGER","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":1,"Name":"region_id","Type":"INTEGER","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":2,"Name":"owner_id","Type":"INTEGER","Affinity":3,"MaxInteger":2147483647},{"ID":3,"Name":"name","Type":"TEXT","Affinity":1,"NotNull":true},{"ID":4,"Name":"town","Type":"TEXT","Affinity":1},{"ID":5,"Name":"phone","Type":"TEXT","Affinity":1},{"ID":7,"Name":"credit","Type":"INTEGER","Affinity":3,"NotNull":true,"Default":"1000","MaxInteger":2147483647},{"ID":8,"Name":"owed","Type":"INTEGER","Affinity":3,"NotNull":true,"Default":"0","MaxInteger":2147483647,"Merge":"add"},{"ID":9,"Name":"seen","Type":"TEXT","Affinity":1,"Merge":"max"},{"ID":10,"Name":"closed","Type":"INTEGER","Affinity":3,"NotNull":true,"Default":"0","MaxInteger":2147483647}],"Key":[0],"References":[{"Columns":[1],"Table":"region","To":["id"]},{"Columns":[2],"Table":"owner","To":["id"]}],"Indexes":[{"Name":"shop_region","Terms":[{"Column":"region_id"}]}],"Checks":[{"Name":"shop_check","Expression":"(\"owed\" \u003c= \"credit\")"}],"RowID":true},{"ID":5,"Name":"visit","Columns":[{"ID":0,"Name":"id","Type":"INTEGER","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":1,"Name":"shop_id","Type":"INTEGER","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":2,"Name":"note","Type":"TEXT","Affinity":1},{"ID":3,"Name":"photo","Type":"BLOB","Affinity":0},{"ID":4,"Name":"ping_id","Type":"INTEGER","Affinity":3}],"Key":[0],"References":[{"Columns":[1],"Table":"shop","To":["id"],"OnDelete":"CASCADE","OnUpdate":"CASCADE"},{"Columns":[4],"Table":"ping","To":["id"],"Undeclared":true,"Loose":true}],"Indexes":[{"Name":"visit_shop","Terms":[{"Column":"shop_id"}]}],"RowID":true,"Generator":true},{"ID":6,"Name":"ping","Columns":[{"ID":0,"Name":"id","Type":"INTEGER","Affinity":3,"NotNull":true},{"ID":1,"Name":"note","Type":"TEXT","Affinity":1}],"Key":[0],"RowID":true},{"ID":7,"Name":"till","Columns":[{"ID":0,"Name":"shop","Type":"INTEGER","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":1,"Name":"day","Type":"INTEGER","Affinity":3,"NotNull":true,"MaxInteger":2147483647},{"ID":2,"Name":"cash","Type":"INTEGER","Affinity":3,"MaxInteger":2147483647}],"Key":[0,1],"KeyUndeclared":true,"References":[{"Columns":[0],"Table":"shop","To":["id"],"Undeclared":true}]},{"ID":8,"Name":"rate","Columns":[{"ID":0,"Name":"amount","Type":"TEXT","Affinity":1,"Decimal":true},{"ID":1,"Name":"code","Type":"TEXT","Affinity":1,"NotNull":true},{"ID":2,"Name":"band","Type":"TEXT","Affinity":1},{"ID":3,"Name":"title","Type":"TEXT","Affinity":1},{"ID":5,"Name":"twice","Type":"","Affinity":0},{"ID":6,"Name":"thrice","Type":"","Affinity":0}],"Key":[1]},{"ID":9,"Name":"visits","Columns":[{"ID":0,"Name":"shop_id","Type":"INTEGER","Affinity":3,"MaxInteger":2147483647},{"ID":1,"Name":"total","Type":"INTEGER","Affinity":3}],"Key":[0],"References":[{"Columns":[0],"Table":"shop","To":["id"],"Undeclared":true}]},{"ID":10,"Name":"cover","Columns":[{"ID":0,"Name":"driver","Type":"TEXT","Affinity":1,"NotNull":true},{"ID":1,"Name":"shop_id","Type":"INTEGER","Affinity":3,"NotNull":true,"MaxInteger":2147483647}],"Key":[0,1]}],"Views":[{"Name":"debtor","SQL":"CREATE VIEW \"debtor\" AS SELECT \"shop\".\"id\" AS \"id\", \"shop\".\"owed\" AS \"owed\" FROM \"shop\" WHERE (\"shop\".\"owed\" \u003e 0)"}],"SQL":"CREATE INDEX visit_note ON visit (note);\n","Requests":{"count_visits":{"Args":["shop"],"Allow":"SELECT 1","SQL":"SELECT count(*) AS n FROM visit WHERE shop_id = :shop"}},"Leased":[4,5,6]},"LastTable":10,"Fresh":true}'),
	('state', '{"Format":1,"Hub":3421607149,"Secret":"00NJJhavjW/7tsNs4vS9OztLUgIhqyD4rROvKshw8j8=","Cycle":50,"Horizon":14,"Fingerprint":"e4b30ef02808ce2d7c5dffadb5bdc1f7","Rules":"c1f562ac7cc46308c8760dc6","Stale":["cover"],"Registry":17,"Frozen":{"list covers:integer":1,"list everyone:":1,"list routes:integer":1,"param band:band":1},"Reloaded":{"1":1,"2":1,"3":1,"4":1,"5":1,"6":1,"7":1,"8":1,"9":1},"SkippedAt":47,"Swept":1799064017182}');
INSERT INTO public.satchel_new_keys VALUES
	(1, 18, '{"Incarnation":10339265073624645632,"Tx":5,"Until":18,"Table":5,"Old":1,"New":312001}'),
	(1, 0, '{"Incarnation":10339265073624645632,"Tx":15,"Until":0,"Table":6,"Old":1,"New":4296059297}');
INSERT INTO public.satchel_nodes VALUES
	(4, 'lapsed', 'active', '{"ID":4,"Name":"lapsed","State":"active","Added":"2026-11-29T12:00:00.525424461Z","KeyID":369933374,"Leased":{"4":24000,"5":24000,"6":24000}}'),
	(5, 'refusing', 'active', '{"ID":5,"Name":"refusing","State":"active","Added":"2026-11-29T12:00:00.598451276Z","KeyID":3469921679,"Notices":3,"Noticed":3,"Leased":{"4":24000,"5":24000,"6":24000}}'),
	(11, 'revoked', 'revoked', '{"ID":11,"Name":"revoked","State":"revoked","Added":"2026-11-29T12:00:00.910586551Z","KeyID":477381620,"Leased":{"4":24000,"5":24000,"6":24000}}'),
	(8, 'silent', 'active', '{"ID":8,"Name":"silent","State":"active","Added":"2026-11-29T12:00:00.76526309Z","KeyID":640506404,"Leased":{"4":24000,"5":24000,"6":24000}}'),
	(9, 'ahead', 'active', '{"ID":9,"Name":"ahead","State":"active","Added":"2026-11-29T12:00:00.810215321Z","KeyID":2342037206,"Leased":{"4":24000,"5":24000,"6":24000}}'),
	(6, 'paused', 'paused', '{"ID":6,"Name":"paused","State":"paused","Added":"2026-11-29T12:00:00.655274046Z","KeyID":3134174555,"Leased":{"4":24000,"5":24000,"6":24000}}'),
	(7, 'stopped', 'active', '{"ID":7,"Name":"stopped","State":"active","Added":"2026-11-29T12:00:00.706491365Z","KeyID":794399884,"PausedBy":19,"Notices":2,"Noticed":1,"Leased":{"4":24000,"5":24000,"6":24000}}'),
	(10, 'behind', 'active', '{"ID":10,"Name":"behind","State":"active","Added":"2026-11-29T12:00:00.856768955Z","KeyID":1232660840,"Leased":{"4":48000,"5":48000,"6":48000},"Skipped":{"4":624000,"5":624000,"6":624000}}'),
	(3, 'copied', 'active', '{"ID":3,"Name":"copied","State":"active","Added":"2026-11-29T12:00:00.453034841Z","KeyID":2155944512,"Notices":1,"Noticed":1,"Leased":{"4":84000,"5":83995,"6":84000},"Parted":{"9259711171030679552":{"9259711173624694978":3},"9259711173624694978":{"9259711171030679552":3}},"Forked":"2027-01-03T12:00:09.175933629Z"}'),
	(13, 'invited', 'active', '{"ID":13,"Name":"invited","State":"active","Added":"2027-01-04T12:00:17.28717543Z","KeyID":2045732420,"Ticket":{"ID":4008008785,"Expires":"2027-01-04T13:00:17.287362371Z"}}'),
	(14, 'adopted', 'active', '{"ID":14,"Name":"adopted","State":"active","Added":"2027-01-04T12:00:17.289795002Z","KeyID":257674757,"Ticket":{"ID":3047837289,"Expires":"2027-01-04T13:00:17.289945975Z","Joiner":"sVHGpCJOXuZo/cpo8dbrpw=="}}'),
	(15, 'unfinished', 'active', '{"ID":15,"Name":"unfinished","State":"active","Added":"2027-01-04T12:00:17.305222651Z","KeyID":1103608276,"Unfinished":true,"Leased":{"4":24000,"5":24000,"6":24000}}'),
	(2, 'busy', 'active', '{"ID":2,"Name":"busy","State":"active","Added":"2026-11-29T12:00:00.383571187Z","KeyID":1618275783,"Notices":4,"Noticed":4,"Leased":{"4":24000,"5":24000,"6":24000}}'),
	(1, 'rejected', 'active', '{"ID":1,"Name":"rejected","State":"active","Added":"2026-11-29T12:00:00.31822806Z","KeyID":2407297742,"Notices":20,"Noticed":19,"Forgotten":13,"Leased":{"4":24000,"5":24000,"6":24000}}'),
	(12, 'replaced', 'active', '{"ID":12,"Name":"replaced","State":"active","Added":"2027-01-03T12:00:15.649531812Z","KeyID":1158061591,"Ended":[2987078528],"Notices":2,"Noticed":2,"Leased":{"4":48000,"5":48000,"6":48000}}');
INSERT INTO public.satchel_notices VALUES
	(1, 2, 18, '{"RejectID":1}'),
	(1, 3, 18, '{"RejectID":2}'),
	(1, 4, 18, '{"RejectID":3}'),
	(1, 5, 18, '{"RejectID":4}'),
	(1, 6, 18, '{"RejectID":5}'),
	(1, 7, 18, '{"RejectID":6}'),
	(1, 8, 18, '{"RejectID":7}'),
	(1, 9, 18, '{"RejectID":8}'),
	(1, 10, 18, '{"RejectID":9}'),
	(1, 11, 18, '{"Result":{"ID":1,"State":"rejected","Result":"request ''bill'': its argument amount is missing; it takes shop, amount"},"About":{"Incarnation":10339265073624645632,"Tx":11,"Until":0}}'),
	(1, 12, 18, '{"Result":{"ID":2,"State":"done","Result":"[{\"owed\":907}]"},"About":{"Incarnation":10339265073624645632,"Tx":12,"Until":0}}'),
	(1, 13, 18, '{"RejectID":10}'),
	(1, 14, 18, '{"RejectID":11}'),
	(1, 15, 19, '{"RejectID":1}'),
	(1, 16, 19, '{"RejectID":2}'),
	(1, 17, 19, '{"Renumbered":{"Table":5,"Old":1,"New":312001,"Tx":5,"Until":18},"About":{"Incarnation":10339265073624645632,"Tx":5,"Until":0}}'),
	(1, 18, 19, '{"RejectID":3}'),
	(1, 19, 19, '{"RejectID":4}'),
	(2, 1, 19, '{"Call":{"ID":6823836374828882249,"Name":"count_visits","Args":"{\"shop\":21}"}}'),
	(3, 1, 23, '{"RejectID":12}'),
	(5, 1, 26, '{"RejectID":13}'),
	(5, 2, 27, '{"RejectID":13}'),
	(5, 3, 29, '{"RejectID":14}'),
	(7, 1, 34, '{"RejectID":15}'),
	(12, 1, 40, '{"RejectID":16}'),
	(12, 2, 44, '{"RejectID":16}'),
	(2, 2, 46, '{"RejectID":17}'),
	(2, 3, 46, '{"RejectID":18}'),
	(7, 2, 47, '{"RejectID":19}'),
	(2, 4, 48, '{"Call":{"ID":8283855853648717573,"Name":"count_visits","Args":"{\"shop\":22}"}}'),
	(1, 20, 0, '{"Renumbered":{"Table":6,"Old":1,"New":4296059297,"Tx":15,"Until":0},"About":{"Incarnation":10339265073624645632,"Tx":15,"Until":0}}');
INSERT INTO public.satchel_pairs VALUES
	('list routes:integer', '\x0102', '\x0002'),
	('list routes:integer', '\x0104', '\x0004'),
	('list routes:integer', '\x0106', '\x0006'),
	('list routes:integer', '\x0108', '\x0008'),
	('list routes:integer', '\x010a', '\x000a'),
	('list routes:integer', '\x010c', '\x000c'),
	('list routes:integer', '\x010e', '\x000e'),
	('list routes:integer', '\x0110', '\x0010'),
	('list routes:integer', '\x0112', '\x0012'),
	('list routes:integer', '\x0114', '\x0014'),
	('list routes:integer', '\x0118', '\x0018'),
	('param band:band', '\x03036c6f77', '\x0002020202020202020202'),
	('param band:band', '\x030468696768', '\x0018'),
	('list everyone:', '\x00', '\x000202020202020202020204020202'),
	('list covers:integer', '\x0118', '\x0004');
INSERT INTO public.satchel_params VALUES
	('rejected', 'band', 'low'),
	('busy', 'band', 'low'),
	('copied', 'band', 'low'),
	('lapsed', 'band', 'low'),
	('refusing', 'band', 'low'),
	('paused', 'band', 'low'),
	('stopped', 'band', 'low'),
	('silent', 'band', 'low'),
	('ahead', 'band', 'low'),
	('behind', 'band', 'low'),
	('revoked', 'band', 'low'),
	('replaced', 'band', 'high'),
	('replaced', 'priority', '2');
INSERT INTO public.satchel_past_pairs VALUES
	(38, 'param band:band', '\x03036c6f77', '\x00020202020202020202020202'),
	(38, 'param band:band', '\x030468696768', '\x00'),
	(38, 'list everyone:', '\x00', '\x00020202020202020202020202'),
	(38, 'list routes:integer', '\x0116', '\x0016'),
	(49, 'list everyone:', '\x00', '\x000202020202020202020204'),
	(50, 'list covers:integer', '\x0118', '\x00');
INSERT INTO public.satchel_query_visits VALUES
	(11, 1),
	(31, 4),
	(111, 1),
	(22, 1),
	(71, 1),
	(91, 1),
	(21, 3);
INSERT INTO public.satchel_reject_parts VALUES
	(1, 0, '\x3f1a002ac6117638c59063f56176115f04641190c5e8217a985dc4ff03200073686f70203131746f776e7479706f746865206e6f64652773736b697070656400'),
	(2, 0, '\x0e0a008b7162f0307b3d50e8010000'),
	(3, 0, '\x240b0087530cf9230fb38ba2ff01140072656a65637465643a2072656e756d626572656400'),
	(4, 0, '\x0f0600872ac9632f020400436f6c6500'),
	(5, 0, '\x2714002ac689209c62c8b1fa30bc085c8c1ec287e1ff1f0e00746f776e746865206e6f6465277300'),
	(6, 0, '\x1b08008b73320fe17731060e0072656a65637465643a2068656c6400'),
	(7, 0, '\x220b0087530cf9631e861725ff03120072656a65637465643a20636f6c6c6964656400'),
	(8, 0, '\x1508008b38c9231791cb020800627265616472796500'),
	(9, 0, '\x1d0800b7223f72115c0c01100062696c6c7b2273686f70223a2031317d00'),
	(10, 0, '\x230d0087530cf9c3e0617651f11f144a110072656a65637465643a206e6f2070696e6700'),
	(11, 0, '\x1008008b71227c987d9705030035353500'),
	(12, 0, '\x1f0b0087530cf943f943fdc5fc7f0f00636f706965643a20696e20626f746800'),
	(13, 0, '\x241400875148c8933f1c7d881e73115f04ffc141fffe170b0073686f70203531746f776e00'),
	(14, 0, '\x291500875148c8933f1c7d881e73115f0417c18383fefd2f0f0073686f70203532746f776e73616d6500'),
	(15, 0, '\x1b0a008b71227810908bc0c5000c00746f776e756e6c6f6767656400'),
	(16, 0, '\x261500875148c8933f08fac3f03117838be03f38e8dfff020c0073686f7020313231746f776e00'),
	(17, 0, '\x1b0b0087530cf943d143d9c5ec7f0b00627573793a20756e66697400'),
	(18, 0, '\x0f0b008b71227e287b70d07b10010000'),
	(19, 0, '\x0d090087279279108e471e120000');
INSERT INTO public.satchel_rejects VALUES
	(5, 'rejected', 'open', 'conflict', 1798977606375, 18, '{"id":5,"node":"rejected","state":"open","kind":"conflict","site":"hub","table":"shop","label":"conflict","held_by":null,"message":"shop 12: town was changed at the hub too","cause":"town was changed at the hub too","created":"2027-01-03T12:00:06.375642333Z","changes":2,"failed_change":1,"Writer":{"Incarnation":10339265073624645632,"Tx":7,"Base":16,"Floor":16}}'),
	(1, 'rejected', 'applied', 'conflict', 1798977606372, 18, '{"id":1,"node":"rejected","state":"applied","kind":"conflict","site":"hub","table":"shop","label":"corrected","held_by":null,"message":"shop 11: town was changed at the hub too","cause":"town was changed at the hub too","created":"2027-01-03T12:00:06.372652146Z","changes":2,"failed_change":1,"history":[{"at":"2027-01-03T12:00:07.03306143Z","by":"olive","action":"applied","note":"by phone","correction":{"set":[{"table":"shop","key":"11","column":"name","value":"Dairy"}],"skip":[{"change":2}],"prefer":"node"}}],"Writer":{"Incarnation":10339265073624645632,"Tx":3,"Base":16,"Floor":16},"Dropped":[2]}'),
	(2, 'rejected', 'discarded', 'constraint', 1798977606374, 18, '{"id":2,"node":"rejected","state":"discarded","kind":"constraint","site":"hub","table":"shop","label":"discarded","held_by":null,"message":"shop 11: it fails a CHECK constraint at the hub","detail":"new row for relation \"shop\" violates check constraint \"shop_check\"\nFailing row contains (11, 1, 1, shop 11, the hub''s, node, 1000, 1400, 2, 0).","cause":"new row for relation \"shop\" violates check constraint \"shop_check\"","created":"2027-01-03T12:00:06.37411553Z","changes":1,"failed_change":1,"history":[{"at":"2027-01-03T12:00:07.04685775Z","by":"olive","action":"discarded"}],"Writer":{"Incarnation":10339265073624645632,"Tx":4,"Base":16,"Floor":16}}'),
	(3, 'rejected', 'applied', 'collision', 1798977606375, 18, '{"id":3,"node":"rejected","state":"applied","kind":"collision","site":"hub","table":"visit","label":"renumbered","held_by":null,"message":"visit 1: another row at the hub has that key","cause":"another row at the hub has that key","created":"2027-01-03T12:00:06.375044552Z","changes":1,"failed_change":1,"history":[{"at":"2027-01-03T12:00:07.072406398Z","by":"olive","action":"applied","correction":{"renumber":true}}],"Writer":{"Incarnation":10339265073624645632,"Tx":5,"Base":16,"Floor":16}}'),
	(4, 'rejected', 'applied', 'denied', 1798977606375, 18, '{"id":4,"node":"rejected","state":"applied","kind":"denied","site":"hub","table":"owner","label":"approved","held_by":null,"message":"owner 3: nodes may not insert rows of this table","cause":"nodes may not insert rows of this table","created":"2027-01-03T12:00:06.375259114Z","changes":1,"failed_change":1,"history":[{"at":"2027-01-03T12:00:07.093700978Z","by":"olive","action":"applied","correction":{"approve":true}}],"Writer":{"Incarnation":10339265073624645632,"Tx":6,"Base":16,"Floor":16}}'),
	(6, 'rejected', 'held', 'conflict', 1798977606375, 18, '{"id":6,"node":"rejected","state":"held","kind":"conflict","site":"hub","table":"visit","label":"held","held_by":5,"message":"it builds on reject 5, and waits until that is settled","cause":"it waits behind another reject","created":"2027-01-03T12:00:06.375674543Z","changes":1,"failed_change":1,"Writer":{"Incarnation":10339265073624645632,"Tx":8,"Base":16,"Floor":16}}'),
	(7, 'rejected', 'open', 'collision', 1798977606376, 18, '{"id":7,"node":"rejected","state":"open","kind":"collision","site":"hub","table":"visit","label":"collision","held_by":null,"message":"visit 2: another row at the hub has that key","cause":"another row at the hub has that key","created":"2027-01-03T12:00:06.376460206Z","changes":1,"failed_change":1,"Writer":{"Incarnation":10339265073624645632,"Tx":9,"Base":16,"Floor":16}}'),
	(8, 'rejected', 'open', 'denied', 1798977606376, 18, '{"id":8,"node":"rejected","state":"open","kind":"denied","site":"hub","table":"item","label":"denied","held_by":null,"message":"item 1: nodes may not update rows of this table","cause":"nodes may not update rows of this table","created":"2027-01-03T12:00:06.376661133Z","changes":1,"failed_change":1,"Writer":{"Incarnation":10339265073624645632,"Tx":10,"Base":16,"Floor":16}}'),
	(9, 'rejected', 'open', 'request', 1798977606376, 18, '{"id":9,"node":"rejected","state":"open","kind":"request","site":"hub","table":"","label":"request","held_by":null,"message":"request ''bill'': its argument amount is missing; it takes shop, amount","cause":"request ''bill'': its argument amount is missing; it takes shop, amount","created":"2027-01-03T12:00:06.376843675Z","changes":1,"failed_change":1,"Writer":{"Incarnation":10339265073624645632,"Tx":11,"Base":16,"Floor":16}}'),
	(10, 'rejected', 'open', 'constraint', 1798977606384, 18, '{"id":10,"node":"rejected","state":"open","kind":"constraint","site":"hub","table":"visit","label":"constraint","held_by":null,"message":"visit 8: it refers to a row of ping that the hub does not have","cause":"it refers to a row of ping that the hub does not have","created":"2027-01-03T12:00:06.384335614Z","changes":1,"failed_change":1,"failed_columns":["ping_id"],"Writer":{"Incarnation":10339265073624645632,"Tx":13,"Base":16,"Floor":16}}'),
	(11, 'rejected', 'open', 'schema', 1798977606384, 18, '{"id":11,"node":"rejected","state":"open","kind":"schema","site":"hub","table":"shop","label":"schema","held_by":null,"message":"shop 11: it changes a column that is no longer sent","cause":"it changes a column that is no longer sent","created":"2027-01-03T12:00:06.38478162Z","changes":1,"failed_change":1,"Writer":{"Incarnation":10339265073624645632,"Tx":14,"Base":16,"Floor":16}}'),
	(12, 'copied', 'open', 'fork', 1798977609180, 23, '{"id":12,"node":"copied","state":"open","kind":"fork","site":"hub","table":"","label":"","held_by":null,"message":"the node was restored or copied, and some of this may have been applied before","cause":"the node was restored or copied, and some of this may have been applied before","created":"2027-01-03T12:00:09.180510972Z","changes":1,"Writer":{"Incarnation":9259711173624694978,"Tx":3,"Base":21,"Floor":17}}'),
	(13, 'refusing', 'discarded', 'constraint', 1798977610596, 26, '{"id":13,"node":"refusing","state":"discarded","kind":"constraint","site":"node","table":"shop","label":"","held_by":null,"message":"the node set aside changes to 1 of its rows: UNIQUE constraint failed: shop.name","detail":"UNIQUE constraint failed: shop.name","cause":"the node refused the hub''s changes","created":"2027-01-03T12:00:10.596609204Z","changes":1,"failed_change":1,"history":[{"at":"2027-01-03T12:00:10.921505016Z","by":"olive","action":"discarded"}],"Writer":{"Incarnation":14903200130986409984,"Tx":2,"Base":25,"Floor":17},"Apart":true,"Scope":[{"Table":4,"Of":4096,"Buckets":[2772]}]}'),
	(16, 'replaced', 'applied', 'constraint', 1798977615962, 40, '{"id":16,"node":"replaced","state":"applied","kind":"constraint","site":"node","table":"shop","label":"","held_by":null,"message":"the node set aside changes to 2 of its rows: UNIQUE constraint failed: shop.name","detail":"UNIQUE constraint failed: shop.name","cause":"the node refused the hub''s changes","created":"2027-01-03T12:00:15.962636304Z","changes":1,"history":[{"at":"2027-01-03T12:00:16.084929991Z","by":"olive","action":"sent again"},{"at":"2027-01-03T12:00:16.2408757Z","by":"replaced","action":"applied"}],"Writer":{"Incarnation":4973836660098727936,"Tx":2,"Base":39,"Floor":38},"Apart":true,"Scope":[{"Table":4,"Of":4096,"Buckets":[140,1802]}]}'),
	(15, 'stopped', 'open', 'conflict', 1798977613804, 34, '{"id":15,"node":"stopped","state":"open","kind":"conflict","site":"hub","table":"shop","label":"","held_by":null,"message":"1 of the node''s rows differed from the hub''s, which replaced them; these changes would bring back what it had","cause":"the node''s rows differed from the hub''s","created":"2027-01-03T12:00:13.804408622Z","changes":1,"Writer":{"Incarnation":3411921521726193664,"Tx":3,"Base":33,"Floor":32},"Apart":true}'),
	(17, 'busy', 'open', 'collision', 1798977616949, 46, '{"id":17,"node":"busy","state":"open","kind":"collision","site":"hub","table":"visit","label":"unfit","held_by":null,"message":"visit 20: another row at the hub has that key","cause":"another row at the hub has that key","created":"2027-01-03T12:00:16.949538887Z","changes":1,"failed_change":1,"Writer":{"Incarnation":6950441563893792768,"Tx":2,"Base":20,"Floor":20}}'),
	(18, 'busy', 'open', 'denied', 1798977616950, 46, '{"id":18,"node":"busy","state":"open","kind":"denied","site":"hub","table":"shop","label":"after unfit","held_by":null,"message":"shop 22: nodes may not set credit","cause":"nodes may not set credit","created":"2027-01-03T12:00:16.950295456Z","changes":1,"failed_change":1,"Writer":{"Incarnation":6950441563893792768,"Tx":4,"Base":45,"Floor":45,"Out":[2]}}'),
	(19, 'stopped', 'open', 'constraint', 1799064017135, 47, '{"id":19,"node":"stopped","state":"open","kind":"constraint","site":"hub","table":"till","label":"till","held_by":null,"message":"till (71, 1): it fails the table''s check","detail":"check: cash \u003e= 0","cause":"it fails the table''s check","created":"2027-01-04T12:00:17.135075753Z","changes":1,"failed_change":1,"Writer":{"Incarnation":3411921521726193664,"Tx":7,"Base":36,"Floor":36}}'),
	(14, 'refusing', 'open', 'constraint', 1798977612003, 29, '{"id":14,"node":"refusing","state":"open","kind":"constraint","site":"node","table":"shop","label":"","held_by":null,"message":"the node set aside changes to 2 of its rows: UNIQUE constraint failed: shop.phone","detail":"UNIQUE constraint failed: shop.phone","cause":"the node refused the hub''s changes","created":"2027-01-03T12:00:12.003961035Z","changes":1,"failed_change":1,"history":[{"at":"2027-01-03T12:00:12.196389744Z","by":"olive","action":"sent again"},{"at":"2027-01-03T12:00:12.630744566Z","by":"refusing","action":"refused again"},{"at":"2027-01-04T12:00:17.47374912Z","by":"olive","action":"sent again"}],"Writer":{"Incarnation":14903200130986409984,"Tx":6,"Base":28,"Floor":27},"Apart":true,"Scope":[{"Table":4,"Of":4096,"Buckets":[2003,2772]}]}');
INSERT INTO public.satchel_requests VALUES
	(1, 'busy', 'count_visits', '{"shop":21}', 'done', '[{"n":2}]', 6823836374828882249),
	(2, 'busy', 'count_visits', '{"shop":22}', 'pending', NULL, 8283855853648717573),
	(3, 'copied', 'count_visits', '{"shop":31}', 'pending', NULL, NULL);
INSERT INTO public.satchel_segment_uses VALUES
	('down/behind/behind.4978e96800000000.0000000047.49009c20.sat', 'segments/698995e2f66bdec15d5fa2a6e70eb207.seg'),
	('down/replaced/replaced.45069e1700000000.0000000048.3ed55c33.sat', 'segments/b3e89bfddd8c185bd561786fa8ccca12.seg');
INSERT INTO public.satchel_segments VALUES
	('segments/698995e2f66bdec15d5fa2a6e70eb207.seg', 0, '\x89535301001a248dd4574aa5be8a8ea01ee7a8f29eb6e1ec126c9c42e3d2837d4359815b11b53d7565d3103f8a316ba46f579aefa2d9dd4360cb1b0a212c05fb3d2fcf2a575a998bb076096a1219a8f28cf56c905fd691654f23cfe5fe8e0420ab49d296ba64f1fa9052232409e508bb3dbe42c8410ca7ea0d1898edd34b1eb337099e52b6ba6acbf809206c16fc9d978c2fe93e0197daed07294f1fdad403a36c0ff5068eb9d1c88fc9493f8558757dfa9c22bc06b6e26025262a7d56604bda2d44d9a2a7f3'),
	('segments/b3e89bfddd8c185bd561786fa8ccca12.seg', 0, '\x89535301001a248dd462ec9c644abd0479705e929d758739d8638683933fd38e72af9f8d435fbc3445881a6b25519fe1f65e662dcef480bc4ae1818eae336f8832e8929be833b14ed60b1b5e75f8d8d4c07c063e9a844d0249a8cb4469eec5ed0a12d9f94aca37df554ec49f2918b78ffeeee7781649e9bb0c383dbc724287536b15cc2177961653b023a39414d3372cffff2f9ca71a0fe70943a2a2e7bd8b83f657ca2874fcf98156e1a78e4997e35a027180531faf8674860b140ef0df2a3db7c3dbf8348136e2f8a74d451c2d54debfaa94bf3653d4f7762796d6be7f94d7d4d7a3e22907cf06f69a585adcfd2e1ee9633ddc33d145853417cdfa27a7c77e46b26c92d6b6d132d88e3684d6f1097ce36b994ae36d1bfb43e524757184520f2aae322eb768b70902c54f46b279d726a42c3cf7baa30b9069ad023fd9191ba81fa6df261575a03f8d1e484530d532774c11cb003a42362103c47f7da54b2bf3c28defc075f5f801fc4b04dda3f15efb13a66c294766cfff9913815de5c8d4883ccff2e2d21a26684aa74d3b86ca3bbad341cbe2da6a1bdc47295d1460602c1ed926cf597f4902449475a1ecaef40e858d37a2defdadaf9a99b39d93a81836f9c2f4960996bb16fee52801dda0211633bc5441fda97dfdad2d33bbf2a1dc9635530f2884254f1cad05c83077080ed9abf4a0a39eb5fb0c92dd0d2398a3ae489daaa92b50a8d0230adc7815b2fd0196a23d4d08f26ab5322503800c9119c36b7d232ed156cd63fc0004392a6d947a501b4d9ca378fa737d3a1b2e79bb9874a3f3a0f7643d1d5199eb87fe545f351bee068b20826c0cfe6c91c617138e645cc564d93881b0237ed5ec95d846cdd7de108965a3117d9a62a289bb7264b47c5e392994eee2b76c5849779a321fb3a24b9255a3842a77c4f9b320b143d32306e32e3a5ed52970ecb160297dec0f28b23c6971767b4175ad3bcc1cbd27138bfe84768545940c5b9ac9c1e42a023b16f586ed52b83618c0c7823ba3802190d2b081089c9c6adfcdb7ded166aea281f92ab3ccc5092691115273abf0a7ce71faa17256467b7b53d4d42ad8c1bb995a5100b4fb833636cf498737ecbf4a9bdbbd48490c0fe799ce4e6b1339f85378fc774f2b5450bac9e62cb5709fd3b6c7f47189682507a0444dc3366f6fcbdf5f0868e4c9db1d4bc63979ecf0554d42bfceb52516476fe772e5cfeedca9155e05030bf5d0459e92523b150167694262ba22aa6f88c8b4f8d500082d3d104f6461cc7965f5a048f5c9d4f68c1840b93ce2c4568d675c805214634c49bb5f0aaa2cbc1ee29e072ba95a02e617a565ed13b62de847e9845f40752eeabe01441c58bdd270ec597e513b4061754d14ba2ca256b3c4babcb673de319bc5871b5f348bc29fc556f696d64e22ad4ae629d64c84ca3b26342c86770d8fd0dca8216244db5f6151933738a3b9d1c2fd4e507b354148c0852ba13f3725eb256695e5bdbc292e15f9f3d26a09cf28b248cdb067cce494a935dfeea76ca3165129d900b8e02b66f4c465da611138f6c91c4607dca55f234caf434c782647960490930ff55f968c204a53fc6310edd0934edf4f0c9c50dd05e0341f13a56d6bd4b27c206b5659442fd3e2473dc4181bb2dc1cf696e7c11d13a4afaa69b56b3e4afc4300d311a2e14368a9480ecb6df64e7852b2596a3e52babbff43cde324abc9de711674f880840873f5a556b76f97ae2272508286fb99f0b055c321507c9938d4525572560d80907cab9e7f5cda5e46ea8a4253b22c79acea23edfd43ab347c9583bc29204eccdbf50efc12f9aa946fcf3773d922aa01002a43da88b107e15233b6bc96be37b1f81f7afb25e055e49da57fa7cbd6eaea012c0579223b79369f74462fe622ff278c10593999f5a10740f5fad84177c216cbe3f42b578f73e16ac59beac5e0e7d0e1e976ebdedd072c8e27638651c411ee36ca0b22a1405a973d3a2fe218f5d28f73b80f2ba112861a2bcbc889a2df5a3a11ef0bc27b784bdef9fada0b2ab11617e3c61530d56b39cb0f1ef61bb14f2d7fc1481c2ae8614f0c69a7035bbb5dc9f323338987fb0dda88da04931589e69a08f99566a38689180c85a8630ff24f9fb4241d1767fb183cd43d4944438085bcd88da5a5ea08a9daf636881fe6abe42d2acc02a0fa5912523904d6d94291f939470b8aa39d31cefb2770fc30e10c80e618495975ed866fa9593ec870f66983b7acd0eab51985548f66f9ed02e5a8c28c1b95f972a133a363992ff83ff1ddf1253317129f8805a1ad9c64879d572a9bf9e4ddef3d1e38399df86e0a9534cea057dc154d4fa33a12af413815a645f0c75abf0fd200cc56a70c4686e7f19d8f464346eeeaf2501b97fc3601aaa7e2fd82047f511766647b413052e72d17e4aa9060c5b3b2c1da492578e8d79092b9fe63134558d038fe52f5ef4019671b7f27be9981edfffb1fdea7e4a055acdea9b91e342c9155d486f2df47be6395ba6001e0ab97c3481b8ab0f4256282637309161344d36a03fe0e688c6dc66ecd5f8bb6f56856956afe855d75551032f7cb5006566143bce29cf706f13fddc9c5381d66554b4c9314ef7da9afea6a53520a120eaef23b3e3ecb907a689ef7549b75d2d67b504b6a0c3a435741382b9b48a60886daca57d78a62fb9dde42914fd6f6a749c79da578bef0');
INSERT INTO public.satchel_touched VALUES
	('visit'),
	('visit'),
	('route');
INSERT INTO public.shop VALUES
	(31, 3, 1, 'shop 31', 'town', NULL, 1000, 0, NULL, 0),
	(32, 3, 2, 'shop 32', 'town', NULL, 1000, 0, NULL, 0),
	(41, 4, 1, 'shop 41', 'town', NULL, 1000, 0, NULL, 0),
	(61, 6, 1, 'shop 61', 'town', NULL, 1000, 0, NULL, 0),
	(62, 6, 2, 'shop 62', 'town', NULL, 1000, 0, NULL, 0),
	(71, 7, 1, 'shop 71', 'town', NULL, 1000, 0, NULL, 0),
	(72, 7, 2, 'shop 72', 'town', NULL, 1000, 0, NULL, 0),
	(81, 8, 1, 'shop 81', 'town', NULL, 1000, 0, NULL, 0),
	(82, 8, 2, 'shop 82', 'town', NULL, 1000, 0, NULL, 0),
	(91, 9, 1, 'shop 91', 'town', NULL, 1000, 0, NULL, 0),
	(92, 9, 2, 'shop 92', 'town', NULL, 1000, 0, NULL, 0),
	(101, 10, 1, 'shop 101', 'town', NULL, 1000, 0, NULL, 0),
	(102, 10, 2, 'shop 102', 'town', NULL, 1000, 0, NULL, 0),
	(111, 11, 1, 'shop 111', 'town', NULL, 1000, 0, NULL, 0),
	(12, 1, 2, 'shop 12', 'the hub''s', 'hub', 1000, 900, '2', 0),
	(11, 1, 1, 'Dairy', 'the node''s', 'node', 1000, 907, '2', 0),
	(51, 5, 1, 'shop 51', 'town', 'same', 1000, 0, NULL, 0),
	(52, 5, 2, 'shop 51', 'town', 'same', 1000, 0, NULL, 0),
	(121, 12, 1, 'shop 121', 'moved', NULL, 1000, 0, NULL, 0),
	(122, 12, 2, 'shop 121', 'moved', NULL, 1000, 0, NULL, 0),
	(42, 4, 2, 'shop 42', 'town', 'the hub''s', 1000, 0, NULL, 0),
	(112, 12, 2, 'shop 112', 'town', NULL, 1000, 0, NULL, 0),
	(21, 2, 1, 'shop 21', 'town', NULL, 1000, 3, NULL, 0),
	(22, 2, 2, 'shop 22', 'in the hub''s log', NULL, 1000, 0, NULL, 0);
INSERT INTO public.visit VALUES
	(72001, 31, 'copied: long ago', NULL, NULL),
	(1, 21, 'a stranger', NULL, NULL),
	(2, 21, 'another stranger', NULL, NULL),
	(312001, 11, 'rejected: renumbered', NULL, NULL),
	(72002, 31, 'copied: settled', NULL, NULL),
	(30, 31, 'copied: in both', NULL, NULL),
	(31, 31, 'copied: only in the first', NULL, NULL),
	(264001, 111, 'revoked: in time', NULL, NULL),
	(20, 22, 'took the key', NULL, NULL),
	(168001, 71, 'stopped: before', NULL, NULL),
	(216001, 91, 'ahead: after the restore', NULL, NULL),
	(48001, 21, 'busy: applied', NULL, NULL);
SELECT pg_catalog.setval('public.satchel_counter_4', 0, false);
SELECT pg_catalog.setval('public.satchel_counter_6', 0, false);
SELECT pg_catalog.setval('public.satchel_log_seq', 74, true);
SELECT pg_catalog.setval('public.satchel_requests_id_seq', 3, true);
SELECT pg_catalog.setval('public.visit_id_seq', 1091996, true);
ALTER TABLE ONLY books.tariff
    ADD CONSTRAINT tariff_pkey PRIMARY KEY (code);
ALTER TABLE ONLY public.cover
    ADD CONSTRAINT cover_pkey PRIMARY KEY (driver, shop_id);
ALTER TABLE ONLY public.item
    ADD CONSTRAINT item_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.owner
    ADD CONSTRAINT owner_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.ping
    ADD CONSTRAINT ping_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.region
    ADD CONSTRAINT region_name_key UNIQUE (name);
ALTER TABLE ONLY public.region
    ADD CONSTRAINT region_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.route
    ADD CONSTRAINT route_pkey PRIMARY KEY (driver);
ALTER TABLE ONLY public.satchel_blocks
    ADD CONSTRAINT satchel_blocks_pkey PRIMARY KEY (tbl, stop);
ALTER TABLE ONLY public.satchel_capture
    ADD CONSTRAINT satchel_capture_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.satchel_counters
    ADD CONSTRAINT satchel_counters_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.satchel_cycles
    ADD CONSTRAINT satchel_cycles_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.satchel_digests
    ADD CONSTRAINT satchel_digests_pkey PRIMARY KEY (node, incarnation, last);
ALTER TABLE ONLY public.satchel_edits
    ADD CONSTRAINT satchel_edits_pkey PRIMARY KEY (cycle, tbl, part);
ALTER TABLE ONLY public.satchel_files
    ADD CONSTRAINT satchel_files_pkey PRIMARY KEY (node, incarnation, cycle);
ALTER TABLE ONLY public.satchel_incarnations
    ADD CONSTRAINT satchel_incarnations_pkey PRIMARY KEY (node, id);
ALTER TABLE ONLY public.satchel_meta
    ADD CONSTRAINT satchel_meta_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.satchel_nodes
    ADD CONSTRAINT satchel_nodes_name_key UNIQUE (name);
ALTER TABLE ONLY public.satchel_nodes
    ADD CONSTRAINT satchel_nodes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.satchel_notices
    ADD CONSTRAINT satchel_notices_pkey PRIMARY KEY (node, id);
ALTER TABLE ONLY public.satchel_pairs
    ADD CONSTRAINT satchel_pairs_pkey PRIMARY KEY (list, value);
ALTER TABLE ONLY public.satchel_params
    ADD CONSTRAINT satchel_params_pkey PRIMARY KEY (node, name, value);
ALTER TABLE ONLY public.satchel_past_pairs
    ADD CONSTRAINT satchel_past_pairs_pkey PRIMARY KEY (cycle, list, value);
ALTER TABLE ONLY public.satchel_query_visits
    ADD CONSTRAINT satchel_query_visits_pkey PRIMARY KEY (shop_id);
ALTER TABLE ONLY public.satchel_reject_parts
    ADD CONSTRAINT satchel_reject_parts_pkey PRIMARY KEY (reject, part);
ALTER TABLE ONLY public.satchel_rejects
    ADD CONSTRAINT satchel_rejects_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.satchel_requests
    ADD CONSTRAINT satchel_requests_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.satchel_segment_uses
    ADD CONSTRAINT satchel_segment_uses_pkey PRIMARY KEY (file, segment);
ALTER TABLE ONLY public.satchel_segments
    ADD CONSTRAINT satchel_segments_pkey PRIMARY KEY (name, part);
ALTER TABLE ONLY public.shop
    ADD CONSTRAINT shop_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.visit
    ADD CONSTRAINT visit_pkey PRIMARY KEY (id);
CREATE INDEX satchel_conflicts_at ON public.satchel_conflicts USING btree (at);
CREATE INDEX satchel_cycles_at ON public.satchel_cycles USING btree (at);
CREATE INDEX satchel_digests_cycle ON public.satchel_digests USING btree (cycle);
CREATE INDEX satchel_files_cycle ON public.satchel_files USING btree (cycle);
CREATE INDEX satchel_files_waiting ON public.satchel_files USING btree (delivered) WHERE (delivered = 0);
CREATE INDEX satchel_incarnations_due ON public.satchel_incarnations USING btree (due) WHERE (due = 1);
CREATE INDEX satchel_losses_cycle ON public.satchel_losses USING btree (cycle);
CREATE INDEX satchel_losses_key ON public.satchel_losses USING btree (subject, key);
CREATE INDEX satchel_new_keys_node ON public.satchel_new_keys USING btree (node, cycle);
CREATE INDEX satchel_rejects_node ON public.satchel_rejects USING btree (node, cycle);
CREATE INDEX satchel_rejects_state ON public.satchel_rejects USING btree (state);
CREATE INDEX satchel_requests_call ON public.satchel_requests USING btree (call);
CREATE INDEX satchel_segment_uses_segment ON public.satchel_segment_uses USING btree (segment);
CREATE INDEX shop_open ON public.shop USING btree (lower(name), town DESC) WHERE (closed = 0);
CREATE INDEX shop_region ON public.shop USING btree (region_id);
CREATE INDEX visit_shop ON public.visit USING btree (shop_id);
CREATE TRIGGER satchel_capture_8 AFTER INSERT OR DELETE OR UPDATE ON books.tariff FOR EACH ROW EXECUTE FUNCTION public.satchel_capture_8();
ALTER TABLE books.tariff ENABLE ALWAYS TRIGGER satchel_capture_8;
CREATE TRIGGER satchel_capture_8_truncate BEFORE TRUNCATE ON books.tariff FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_8();
ALTER TABLE books.tariff ENABLE ALWAYS TRIGGER satchel_capture_8_truncate;
CREATE TRIGGER satchel_capture_10_delete AFTER DELETE ON public.cover REFERENCING OLD TABLE AS satchel_old FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_10();
ALTER TABLE public.cover ENABLE ALWAYS TRIGGER satchel_capture_10_delete;
CREATE TRIGGER satchel_capture_10_insert AFTER INSERT ON public.cover REFERENCING NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_10();
ALTER TABLE public.cover ENABLE ALWAYS TRIGGER satchel_capture_10_insert;
CREATE TRIGGER satchel_capture_10_truncate BEFORE TRUNCATE ON public.cover FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_10();
ALTER TABLE public.cover ENABLE ALWAYS TRIGGER satchel_capture_10_truncate;
CREATE TRIGGER satchel_capture_10_update AFTER UPDATE ON public.cover REFERENCING OLD TABLE AS satchel_old NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_10();
ALTER TABLE public.cover ENABLE ALWAYS TRIGGER satchel_capture_10_update;
CREATE TRIGGER satchel_capture_1_delete AFTER DELETE ON public.region REFERENCING OLD TABLE AS satchel_old FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_1();
ALTER TABLE public.region ENABLE ALWAYS TRIGGER satchel_capture_1_delete;
CREATE TRIGGER satchel_capture_1_insert AFTER INSERT ON public.region REFERENCING NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_1();
ALTER TABLE public.region ENABLE ALWAYS TRIGGER satchel_capture_1_insert;
CREATE TRIGGER satchel_capture_1_truncate BEFORE TRUNCATE ON public.region FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_1();
ALTER TABLE public.region ENABLE ALWAYS TRIGGER satchel_capture_1_truncate;
CREATE TRIGGER satchel_capture_1_update AFTER UPDATE ON public.region REFERENCING OLD TABLE AS satchel_old NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_1();
ALTER TABLE public.region ENABLE ALWAYS TRIGGER satchel_capture_1_update;
CREATE TRIGGER satchel_capture_2_delete AFTER DELETE ON public.item REFERENCING OLD TABLE AS satchel_old FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_2();
ALTER TABLE public.item ENABLE ALWAYS TRIGGER satchel_capture_2_delete;
CREATE TRIGGER satchel_capture_2_insert AFTER INSERT ON public.item REFERENCING NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_2();
ALTER TABLE public.item ENABLE ALWAYS TRIGGER satchel_capture_2_insert;
CREATE TRIGGER satchel_capture_2_truncate BEFORE TRUNCATE ON public.item FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_2();
ALTER TABLE public.item ENABLE ALWAYS TRIGGER satchel_capture_2_truncate;
CREATE TRIGGER satchel_capture_2_update AFTER UPDATE ON public.item REFERENCING OLD TABLE AS satchel_old NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_2();
ALTER TABLE public.item ENABLE ALWAYS TRIGGER satchel_capture_2_update;
CREATE TRIGGER satchel_capture_3_delete AFTER DELETE ON public.owner REFERENCING OLD TABLE AS satchel_old FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_3();
ALTER TABLE public.owner ENABLE ALWAYS TRIGGER satchel_capture_3_delete;
CREATE TRIGGER satchel_capture_3_insert AFTER INSERT ON public.owner REFERENCING NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_3();
ALTER TABLE public.owner ENABLE ALWAYS TRIGGER satchel_capture_3_insert;
CREATE TRIGGER satchel_capture_3_truncate BEFORE TRUNCATE ON public.owner FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_3();
ALTER TABLE public.owner ENABLE ALWAYS TRIGGER satchel_capture_3_truncate;
CREATE TRIGGER satchel_capture_3_update AFTER UPDATE ON public.owner REFERENCING OLD TABLE AS satchel_old NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_3();
ALTER TABLE public.owner ENABLE ALWAYS TRIGGER satchel_capture_3_update;
CREATE TRIGGER satchel_capture_4_delete AFTER DELETE ON public.shop REFERENCING OLD TABLE AS satchel_old FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_4();
ALTER TABLE public.shop ENABLE ALWAYS TRIGGER satchel_capture_4_delete;
CREATE TRIGGER satchel_capture_4_insert AFTER INSERT ON public.shop REFERENCING NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_4();
ALTER TABLE public.shop ENABLE ALWAYS TRIGGER satchel_capture_4_insert;
CREATE TRIGGER satchel_capture_4_truncate BEFORE TRUNCATE ON public.shop FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_4();
ALTER TABLE public.shop ENABLE ALWAYS TRIGGER satchel_capture_4_truncate;
CREATE TRIGGER satchel_capture_4_update AFTER UPDATE ON public.shop REFERENCING OLD TABLE AS satchel_old NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_4();
ALTER TABLE public.shop ENABLE ALWAYS TRIGGER satchel_capture_4_update;
CREATE TRIGGER satchel_capture_5_delete AFTER DELETE ON public.visit REFERENCING OLD TABLE AS satchel_old FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_5();
ALTER TABLE public.visit ENABLE ALWAYS TRIGGER satchel_capture_5_delete;
CREATE TRIGGER satchel_capture_5_insert AFTER INSERT ON public.visit REFERENCING NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_5();
ALTER TABLE public.visit ENABLE ALWAYS TRIGGER satchel_capture_5_insert;
CREATE TRIGGER satchel_capture_5_truncate BEFORE TRUNCATE ON public.visit FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_5();
ALTER TABLE public.visit ENABLE ALWAYS TRIGGER satchel_capture_5_truncate;
CREATE TRIGGER satchel_capture_5_update AFTER UPDATE ON public.visit REFERENCING OLD TABLE AS satchel_old NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_5();
ALTER TABLE public.visit ENABLE ALWAYS TRIGGER satchel_capture_5_update;
CREATE TRIGGER satchel_capture_6_delete AFTER DELETE ON public.ping REFERENCING OLD TABLE AS satchel_old FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_6();
ALTER TABLE public.ping ENABLE ALWAYS TRIGGER satchel_capture_6_delete;
CREATE TRIGGER satchel_capture_6_insert AFTER INSERT ON public.ping REFERENCING NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_6();
ALTER TABLE public.ping ENABLE ALWAYS TRIGGER satchel_capture_6_insert;
CREATE TRIGGER satchel_capture_6_truncate BEFORE TRUNCATE ON public.ping FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_6();
ALTER TABLE public.ping ENABLE ALWAYS TRIGGER satchel_capture_6_truncate;
CREATE TRIGGER satchel_capture_6_update AFTER UPDATE ON public.ping REFERENCING OLD TABLE AS satchel_old NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_6();
ALTER TABLE public.ping ENABLE ALWAYS TRIGGER satchel_capture_6_update;
CREATE TRIGGER satchel_capture_7 AFTER INSERT OR DELETE OR UPDATE ON public.till FOR EACH ROW EXECUTE FUNCTION public.satchel_capture_7();
ALTER TABLE public.till ENABLE ALWAYS TRIGGER satchel_capture_7;
CREATE TRIGGER satchel_capture_7_truncate BEFORE TRUNCATE ON public.till FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_7();
ALTER TABLE public.till ENABLE ALWAYS TRIGGER satchel_capture_7_truncate;
CREATE TRIGGER satchel_capture_9_delete AFTER DELETE ON public.satchel_query_visits REFERENCING OLD TABLE AS satchel_old FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_9();
ALTER TABLE public.satchel_query_visits ENABLE ALWAYS TRIGGER satchel_capture_9_delete;
CREATE TRIGGER satchel_capture_9_insert AFTER INSERT ON public.satchel_query_visits REFERENCING NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_9();
ALTER TABLE public.satchel_query_visits ENABLE ALWAYS TRIGGER satchel_capture_9_insert;
CREATE TRIGGER satchel_capture_9_truncate BEFORE TRUNCATE ON public.satchel_query_visits FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_9();
ALTER TABLE public.satchel_query_visits ENABLE ALWAYS TRIGGER satchel_capture_9_truncate;
CREATE TRIGGER satchel_capture_9_update AFTER UPDATE ON public.satchel_query_visits REFERENCING OLD TABLE AS satchel_old NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_9();
ALTER TABLE public.satchel_query_visits ENABLE ALWAYS TRIGGER satchel_capture_9_update;
CREATE TRIGGER satchel_watch_39b747271ddd295b AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.route FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_watch_39b747271ddd295b();
ALTER TABLE public.route ENABLE ALWAYS TRIGGER satchel_watch_39b747271ddd295b;
CREATE TRIGGER satchel_watch_7e58c735db0b8409 AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.visit FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_watch_7e58c735db0b8409();
ALTER TABLE public.visit ENABLE ALWAYS TRIGGER satchel_watch_7e58c735db0b8409;
CREATE TRIGGER satchel_watch_f18861dcdea5eb15 AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.cover FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_watch_f18861dcdea5eb15();
ALTER TABLE public.cover ENABLE ALWAYS TRIGGER satchel_watch_f18861dcdea5eb15;
ALTER TABLE ONLY public.route
    ADD CONSTRAINT route_region_id_fkey FOREIGN KEY (region_id) REFERENCES public.region(id);
ALTER TABLE ONLY public.shop
    ADD CONSTRAINT shop_owner_id_fkey FOREIGN KEY (owner_id) REFERENCES public.owner(id);
ALTER TABLE ONLY public.shop
    ADD CONSTRAINT shop_region_id_fkey FOREIGN KEY (region_id) REFERENCES public.region(id);
ALTER TABLE ONLY public.visit
    ADD CONSTRAINT visit_ping_id_fkey FOREIGN KEY (ping_id) REFERENCES public.ping(id) DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY public.visit
    ADD CONSTRAINT visit_shop_id_fkey FOREIGN KEY (shop_id) REFERENCES public.shop(id) ON UPDATE CASCADE ON DELETE CASCADE;
