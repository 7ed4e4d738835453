package roster

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 10 << 20

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// nonASCIIWord finds a word by which the user can judge a guessed encoding.
	nonASCIIWord = regexp.MustCompile(`\pL*[^[:ascii:]]\pL*`)
)

// decode returns a file's text, with \n for its line ends. A byte-order mark decides its encoding.
// With neither a mark nor a named encoding, the file is read as UTF-8 if it is valid as that, and
// otherwise as Windows-1252, with a warning.
func decode(file io.Reader, name string) (text string, warnings []error, err error) {
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	switch {
	case err != nil:
		return "", nil, err
	case len(content) > maxFileBytes:
		return "", nil, errors.New("the file is over 10 MiB; split it")
	case bytes.HasPrefix(content, []byte("PK\x03\x04")):
		return "", nil, errors.New("the file is a workbook; save it as CSV")
	}
	hasUTF16Mark := bytes.HasPrefix(content, []byte{0xff, 0xfe}) || bytes.HasPrefix(content, []byte{0xfe, 0xff})
	guessed := name == "" && !hasUTF16Mark && !utf8.Valid(content)
	if guessed {
		name = "windows-1252"
	}
	encoding, err := htmlindex.Get(cmp.Or(name, "utf-8"))
	if err != nil {
		return "", nil, fmt.Errorf("there is no encoding %q; "+
			"name one such as utf-16le, windows-1251 or shift_jis", name)
	}
	content, _, err = transform.Bytes(unicode.BOMOverride(encoding.NewDecoder()), content)
	if err != nil || bytes.ContainsAny(content, "\x00\ufffd") {
		return "", nil, errors.New("the file's text cannot be read; save it as CSV in UTF-8, " +
			"or give `satchel node add` its encoding with --encoding")
	}
	if guessed {
		warnings = append(warnings, fmt.Errorf("the file is not UTF-8, and was read as Windows-1252, which gives %q; "+
			"if that is wrong, save it as CSV in UTF-8, or give `satchel node add` its encoding with --encoding",
			nonASCIIWord.Find(content)))
	}
	return lineEnds.Replace(string(content)), warnings, nil
}
