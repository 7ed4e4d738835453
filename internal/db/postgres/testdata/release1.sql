-- Two captured tables and their logs as release 1 left them, from pg_dump. Never write it anew.

SET check_function_bodies = false;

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
			PERFORM FROM satchel_old old, satchel_new new WHERE false AND old."id" = new."id" AND ROW(old."id"::text, (CASE WHEN old."id" IS DISTINCT FROM new."id" THEN 1 ELSE 0 END::bigint | CASE WHEN old."owner" IS DISTINCT FROM new."owner" THEN 2 ELSE 0 END::bigint | CASE WHEN old."note" IS DISTINCT FROM new."note" COLLATE "C" THEN 4 ELSE 0 END::bigint)) IS NULL;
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
					satchel_writer, (CASE WHEN old."id" IS DISTINCT FROM new."id" THEN 1 ELSE 0 END::bigint | CASE WHEN old."owner" IS DISTINCT FROM new."owner" THEN 2 ELSE 0 END::bigint | CASE WHEN old."note" IS DISTINCT FROM new."note" COLLATE "C" THEN 4 ELSE 0 END::bigint) AS changed, coalesce(old."id"::text, new."id"::text) AS c0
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

CREATE FUNCTION public.satchel_capture_2() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET "DateStyle" TO 'iso'
    SET "IntervalStyle" TO 'postgres'
    SET extra_float_digits TO '3'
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
			EXECUTE E'INSERT INTO "public"."satchel_log_2" (seq, op, writer, xact, was, c0) SELECT $1, 3, $2, txid_current(), old.tableoid::text || old.ctid::text, old."at"::text FROM ONLY ' || TG_RELID::regclass::text || ' old' USING satchel_seq, satchel_writer;
		EXCEPTION WHEN syntax_error_or_access_rule_violation THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_2'); RETURN NULL;
		END;
		IF current_setting('transaction_isolation') <> 'read committed' THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_2'); RETURN NULL;
		END IF;
		RETURN NULL;
	END IF;
	BEGIN
		IF TG_OP <> 'INSERT' THEN
			satchel_old := ARRAY[old."at"::text];
			satchel_was := TG_RELID::text || old.ctid::text;
		END IF;
		IF TG_OP <> 'DELETE' THEN
			satchel_new := ARRAY[new."at"::text];
			satchel_is := TG_RELID::text || new.ctid::text;
		END IF;
	EXCEPTION WHEN OTHERS THEN INSERT INTO "public"."satchel_lapses" VALUES (E'satchel_capture_2'); RETURN NULL;
	END;
	IF satchel_old[1:1] = satchel_new THEN
		BEGIN
			satchel_changed := (CASE WHEN old."at" IS DISTINCT FROM new."at" THEN 1 ELSE 0 END::bigint | CASE WHEN old."note" IS DISTINCT FROM new."note" COLLATE "C" THEN 2 ELSE 0 END::bigint);
		EXCEPTION WHEN OTHERS THEN NULL;
		END;
		INSERT INTO "public"."satchel_log_2" (seq, op, writer, changed, xact, was, became, c0)
		VALUES (satchel_seq, 2, satchel_writer, satchel_changed, txid_current(), satchel_was, satchel_is, satchel_old[1]);
		RETURN NULL;
	END IF;
	IF TG_OP <> 'INSERT' THEN
		INSERT INTO "public"."satchel_log_2" (seq, op, writer, xact, was, c0)
		VALUES (satchel_seq, 3, satchel_writer, txid_current(), satchel_was, satchel_old[1]);
	END IF;
	IF TG_OP <> 'DELETE' THEN
		INSERT INTO "public"."satchel_log_2" (seq, op, writer, xact, became, c0)
		VALUES (satchel_seq, 1, satchel_writer, txid_current(), satchel_is, satchel_new[1]);
	END IF;
	RETURN NULL;
END$_$;

CREATE TABLE public.item (
    id integer NOT NULL,
    owner integer,
    note text
);

CREATE SEQUENCE public.item_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE public.item_id_seq OWNED BY public.item.id;

CREATE TABLE public.reading (
    at timestamp with time zone NOT NULL,
    note text
)
PARTITION BY RANGE (at);

CREATE TABLE public.reading_any (
    at timestamp with time zone NOT NULL,
    note text
);

CREATE TABLE public.satchel_capture (
    name text NOT NULL,
    state text NOT NULL
);

CREATE TABLE public.satchel_lapses (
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

CREATE SEQUENCE public.satchel_log_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE public.satchel_touched (
    name text NOT NULL
);

ALTER TABLE ONLY public.reading ATTACH PARTITION public.reading_any DEFAULT;

ALTER TABLE ONLY public.item ALTER COLUMN id SET DEFAULT nextval('public.item_id_seq'::regclass);

INSERT INTO public.item VALUES (1, 10, 'a');
INSERT INTO public.item VALUES (2, 20, 'c');

INSERT INTO public.reading_any VALUES ('2030-01-31 00:00:00+00', 'x');

INSERT INTO public.satchel_capture VALUES ('satchel_capture_1', '{"OID":18056,"Name":"item","Members":[{"Name":"public.item","Version":"18056{}","File":18056,"Leaf":true}],"Elders":[],"Columns":[{"Name":"id","Type":"integer","Version":"217114 3","Number":1,"Labels":[]},{"Name":"owner","Type":"integer","Version":"217114 2","Number":2,"Labels":[]},{"Name":"note","Type":"text","Version":"217114 2","Number":3,"Labels":[]}],"Triggers":["18259 217118","18260 217118","18261 217118","18262 217118"],"PerRow":false,"Digest":"0dcc2846d5beedfc"}');
INSERT INTO public.satchel_capture VALUES ('satchel_capture_2', '{"OID":18064,"Name":"reading","Members":[{"Name":"public.reading","Version":"18064{}","File":0,"Leaf":false},{"Name":"public.reading_any","Version":"18069{217117}","File":18069,"Leaf":true}],"Elders":[],"Columns":[{"Name":"at","Type":"timestamp with time zone","Version":"217116 0","Number":1,"Labels":[]},{"Name":"note","Type":"text","Version":"217116 0","Number":2,"Labels":[]}],"Triggers":["18269 217118","18270 217118"],"PerRow":true,"Digest":"ee5fe3cdf901717c"}');

INSERT INTO public.satchel_log_1 VALUES (1, 0, NULL, NULL, 3, NULL, NULL, '1');
INSERT INTO public.satchel_log_1 VALUES (2, 0, NULL, NULL, 1, NULL, NULL, '1');
INSERT INTO public.satchel_log_1 VALUES (3, 7, 4, NULL, 2, NULL, NULL, '2');

INSERT INTO public.satchel_log_2 VALUES (4, 0, NULL, 217120, 1, NULL, '18069(0,1)', '2030-01-31 09:00:00+09');

SELECT pg_catalog.setval('public.item_id_seq', 24002, true);

SELECT pg_catalog.setval('public.satchel_log_seq', 4, true);

ALTER TABLE ONLY public.item
    ADD CONSTRAINT item_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.reading
    ADD CONSTRAINT reading_pkey PRIMARY KEY (at);

ALTER TABLE ONLY public.reading_any
    ADD CONSTRAINT reading_any_pkey PRIMARY KEY (at);

ALTER TABLE ONLY public.satchel_capture
    ADD CONSTRAINT satchel_capture_pkey PRIMARY KEY (name);

ALTER INDEX public.reading_pkey ATTACH PARTITION public.reading_any_pkey;

CREATE TRIGGER satchel_capture_1_delete AFTER DELETE ON public.item REFERENCING OLD TABLE AS satchel_old FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_1();
ALTER TABLE public.item ENABLE ALWAYS TRIGGER satchel_capture_1_delete;

CREATE TRIGGER satchel_capture_1_insert AFTER INSERT ON public.item REFERENCING NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_1();
ALTER TABLE public.item ENABLE ALWAYS TRIGGER satchel_capture_1_insert;

CREATE TRIGGER satchel_capture_1_truncate BEFORE TRUNCATE ON public.item FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_1();
ALTER TABLE public.item ENABLE ALWAYS TRIGGER satchel_capture_1_truncate;

CREATE TRIGGER satchel_capture_1_update AFTER UPDATE ON public.item REFERENCING OLD TABLE AS satchel_old NEW TABLE AS satchel_new FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_1();
ALTER TABLE public.item ENABLE ALWAYS TRIGGER satchel_capture_1_update;

CREATE TRIGGER satchel_capture_2 AFTER INSERT OR DELETE OR UPDATE ON public.reading_any FOR EACH ROW EXECUTE FUNCTION public.satchel_capture_2();
ALTER TABLE public.reading_any ENABLE ALWAYS TRIGGER satchel_capture_2;

CREATE TRIGGER satchel_capture_2_truncate BEFORE TRUNCATE ON public.reading_any FOR EACH STATEMENT EXECUTE FUNCTION public.satchel_capture_2();
ALTER TABLE public.reading_any ENABLE ALWAYS TRIGGER satchel_capture_2_truncate;
