package roster

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

func encoded(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	content, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestFilesAreReadAsSpreadsheetsSaveThem(t *testing.T) {
	const plain = "name,region,town\nana,north,Köln\nben,007,\n"
	const want = "ana region=north town=Köln, ben region=007"
	with := func(old, other string) string { return strings.ReplaceAll(plain, old, other) }
	for name, file := range map[string]string{
		"plain":            plain,
		"semicolons":       with(",", ";"),
		"tabs":             with(",", "\t"),
		"bars":             with(",", " | "),
		"CRLF":             with("\n", "\r\n"),
		"CR":               with("\n", "\r"),
		"no last line end": strings.TrimSpace(plain),
		"byte-order mark":  "\ufeff" + plain,
		"UTF-16":           encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), with(",", "\t")),
		"Windows-1252":     encoded(t, charmap.Windows1252, plain),
		"a separator line": "sep=;\n" + with(",", ";"),
		"a title":          "Vans, March\n\n" + plain,
		"empty rows":       with("\n", "\n,,\n\n"),
		"empty columns":    with("\n", ",,\n"),
		"capitals":         with("name,region", "Name,REGION"),
		"spaces":           with(",", "\u00a0, "),
		"quotes":           `"name","region","town"` + "\n" + `"ana","north","Köln"` + "\n" + `"ben","007",""`,
		"headings twice":   with("ben", "name,region,town\nben"),
	} {
		list, err := Read(strings.NewReader(file), Options{Params: []string{"region"}})
		warned := len(list.Warnings) > 0
		if err != nil || list.String() != want || warned != (name == "Windows-1252") {
			t.Errorf("%s gives %q, with %v and %v", name, list, list.Warnings, err)
		}
	}
}

func TestOtherShapesOfFile(t *testing.T) {
	for _, c := range []struct{ file, encoding, want string }{
		{"name\nana\nben", "", "ana, ben"},
		{"region;name;region\nnorth, upper;ana;west", "", "ana region=north, upper region=west"},
		{encoded(t, charmap.Windows1251, "name,town\nana,Київ"), "windows-1251", "ana town=Київ"},
	} {
		list, err := Read(strings.NewReader(c.file), Options{Encoding: c.encoding})
		if err != nil || list.String() != c.want {
			t.Errorf("%q gives %q (%v), want %q", c.file, list, err, c.want)
		}
	}
}

func TestAWrongFileIsRefusedWithItsLine(t *testing.T) {
	for file, want := range map[string]string{
		"":                                  `no column is headed "name"`,
		"van,region\nana,north":             `no column is headed "name"`,
		"name,region\n,\n":                  "no node stands below the headings on line 1",
		"name,Name\nana,ben":                `line 1: two columns`,
		"Vans\nname,region\n\n,north":       "line 4: the row has no name",
		"name\nana\nANA":                    "line 3: ANA is on line 2 too",
		"name,town\nana,York, UK":           `line 2: "UK" stands in column 3`,
		"name,town\nana,\"York\nben,Ely":    "line 2: \"York\\nben,Ely\" runs over several lines",
		"name,n\nana,1\nTotal,1":            `line 3: "Total" looks like a row of totals`,
		"name\n../up":                       `line 2: "../up" cannot name a node`,
		"PK\x03\x04":                        "save it as CSV",
		"n\x00a\x00m\x00e\x00":              "--encoding",
		strings.Repeat("x", maxFileBytes+1): "over 10 MiB",
	} {
		if _, err := Read(strings.NewReader(file), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v, want %q", file, err, want)
		}
	}
}
