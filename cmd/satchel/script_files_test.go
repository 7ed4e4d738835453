package main

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding/unicode"
)

func init() {
	scriptCommands["pick"] = scriptPick
	scriptCommands["alter"] = scriptAlter
}

// scriptPick is `pick NAME PATTERN`: $NAME becomes the last file that matches.
func scriptPick(ts *testscript.TestScript, _ bool, args []string) {
	found, err := filepath.Glob(ts.MkAbs(args[1]))
	ts.Check(err)
	if len(found) == 0 {
		ts.Fatalf("no file matches %s", args[1])
	}
	ts.Setenv(args[0], found[len(found)-1])
}

// scriptAlter is `alter HOW FILE`. HOW is flip (its last bit), halve, newer (a
// sound transaction file of the next format version), utf16, or windows (CRLF and a
// byte-order mark).
func scriptAlter(ts *testscript.TestScript, _ bool, args []string) {
	data := []byte(ts.ReadFile(args[1]))
	switch args[0] {
	case "flip":
		data[len(data)-1] ^= 1
	case "halve":
		data = data[:len(data)/2]
	case "newer":
		data[3]++
		end := 5 + int(data[4])
		binary.LittleEndian.PutUint32(data[end:], crc32.ChecksumIEEE(data[:end]))
	case "windows":
		data = []byte("\ufeff" + strings.ReplaceAll(string(data), "\n", "\r\n"))
	case "utf16":
		var err error
		data, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(data)
		ts.Check(err)
	default:
		ts.Fatalf("cannot %s a file", args[0])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), data, 0o600))
}
