package sqltext

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestTokens(t *testing.T) {
	for _, c := range []struct {
		dialect Dialect
		sql     string
		// want has the kind and the Name of each solid token.
		want string
	}{
		{SQLite, "\ufeffa$1 -- 'x\r\n\"b\"\"c\"/* \" */[d e]`f``g`", "1:a$1 2:b\"c 2:d e 2:f`g"},
		{SQLite, `'it''s' x'00' ''`, "3:it's 3:x'00' 3:"},
		{SQLite, "1 1.5e-3 .5 0xFF 1_000 t.a", "4:1 4:1.5e-3 4:.5 4:0xFF 4:1_000 1:t 6:. 1:a"},
		{SQLite, `:a+:new.b,:old."c ""d"`, `5:a 6:+ 5:new.b 6:, 5:old.c "d`},
		{SQLite, "größe 'open /* open", "1:größe 6:' 1:open"},
		{SQLite, "/* /* */ a", "1:a"},
		{Postgres, "/* /* */ :not */ a", "1:a"},
		{Postgres, `:a::text b[1]`, "5:a 6::: 1:text 1:b 6:[ 4:1 6:]"},
		{Postgres, `E'\':a' $$:b'$$ $t$ $$ $t$ c`, `3:E'\':a' 3:$$:b'$$ 3:$t$ $$ $t$ 1:c`},
	} {
		var got []string
		for _, token := range WithoutSpace(c.dialect.Tokens(c.sql)) {
			got = append(got, fmt.Sprintf("%d:%s", token.Kind, token.Name()))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%q gives %s, want %s", c.sql, got, c.want)
		}
	}
}

func TestAnyTextSurvives(t *testing.T) {
	pieces := strings.Split("'|\"|`|[|]|/*|*/|--|\n| |$|$$|:|.|;|a|e|x|1|\\|\x00|\xff|é|CREATE TRIGGER |BEGIN |END",
		"|")
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var sql strings.Builder
		for range random.IntN(12) {
			sql.WriteString(pieces[random.IntN(len(pieces))])
		}
		for _, d := range []Dialect{SQLite, Postgres} {
			tokens := d.Tokens(sql.String())
			if got := Join(tokens); got != sql.String() {
				t.Fatalf("%q came back as %q", sql.String(), got)
			}
			for _, token := range tokens {
				if len(token.Name()) > len(token.Text) {
					t.Fatalf("the name of %q is %q", token.Text, token.Name())
				}
			}
			for _, statement := range d.Statements(sql.String()) {
				if statement == "" || !strings.Contains(sql.String(), statement) {
					t.Fatalf("%q has the statement %q", sql.String(), statement)
				}
			}
		}
	}
}

func TestStatements(t *testing.T) {
	for d, statements := range map[Dialect][]string{
		SQLite: {
			"BEGIN", "SELECT ';' /* ; */, [;]", "CREATE TABLE function (begin, end)",
			"CREATE TEMP TRIGGER a AFTER INSERT ON t WHEN new.begin BEGIN SELECT CASE 1 WHEN 1 THEN 2 END; " +
				"DELETE FROM u; END", "END",
		},
		Postgres: {
			"CREATE FUNCTION f(begin int) RETURNS int AS $$ BEGIN RETURN 1; END $$ LANGUAGE plpgsql",
			"CREATE OR REPLACE FUNCTION g() RETURNS int BEGIN ATOMIC SELECT 1; END",
			"CREATE TRIGGER a AFTER UPDATE OF begin ON t EXECUTE FUNCTION f()", "COMMIT",
		},
	} {
		for _, ending := range []string{"", ";", " -- done", ";;\r\n"} {
			script := "\ufeff-- first;\r\n" + strings.Join(statements, " ; -- next;\r\n") + ending
			if got := d.Statements(script); !slices.Equal(got, statements) {
				t.Errorf("got %q\nwant %q", got, statements)
			}
		}
	}
}

func TestParameters(t *testing.T) {
	got := SQLite.Parameters("SELECT :b, ':no', :a -- :nor\n, :b, :new.id")
	if want := []string{"b", "a", "new.id"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func BenchmarkTokens(b *testing.B) {
	script := strings.Repeat("UPDATE \"a table\" SET n = n + 1.5, note = 'some words' WHERE id = :id;\n", 20)
	b.SetBytes(int64(len(script)))
	for b.Loop() {
		SQLite.Tokens(script)
	}
}
