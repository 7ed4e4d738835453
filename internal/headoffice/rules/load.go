package rules

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/satchel/satchel/internal/ops/schedule"
	"github.com/satchel/satchel/internal/system/lazyregexp"
)

// OnChange is the value of Cycles for a hub that runs a cycle whenever there is work.
const OnChange = "on-change"

const day = 24 * time.Hour

// Load reads the file at path. Each fault is an *Error; several are joined.
func Load(path string) (*File, error) {
	content, err := readLimited(path)
	if errors.Is(err, fs.ErrNotExist) {
		const message = "there is no such file; write one with `satchel hub init DATABASE`, or name yours with --config"
		return nil, &Error{Path: path, Message: message}
	}
	if err != nil {
		message := fmt.Sprintf("%v; name a rules file that you can read with --config", err)
		return nil, &Error{Path: path, Message: message}
	}
	return Parse(path, content)
}

// Parse is Load for content already read. Paths in it are relative to path.
func Parse(path string, content []byte) (*File, error) {
	text, line, err := decode(content)
	if err != nil {
		return nil, &Error{Path: path, Line: line, Message: err.Error()}
	}
	r := &reader{faults: Faults{Path: path}, anchors: map[string]*yamlNode{}}
	root := r.parseDocument(text)
	if root == nil {
		return nil, r.faults.Err()
	}
	file := r.readRoot(root)
	if err := r.faults.Err(); err != nil {
		return nil, err
	}
	return file, nil
}

// readLimited reads a file, but no more of it than it takes to see that it is too large.
func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxBytes+1))
}

// decode returns a file's text with plain line ends, or a fault and its line.
func decode(content []byte) (text string, line int, err error) {
	if len(content) > maxBytes {
		return "", 0, fmt.Errorf("the file is over the limit of %d MiB; check that it is the right one", maxBytes>>20)
	}
	text, _, err = transform.String(unicode.BOMOverride(transform.Nop), string(content))
	if err != nil {
		return "", 0, fmt.Errorf("%w; save the file as UTF-8", err)
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	for source := range strings.Lines(text) {
		line++
		if !utf8.ValidString(source) || strings.Contains(source, "\x00") {
			return "",
				line, errors.New("the file is not UTF-8 text; check that it is the right one, and save it as UTF-8")
		}
	}
	return text, 0, nil
}

// readRoot reads the keys of the file's top level.
func (r *reader) readRoot(root *yamlNode) *File {
	f := &File{Path: r.faults.Path, Mailbox: r.absolutePath("mailbox"), Cycles: OnChange, Retain: 30 * day}
	// The tables are read last, since `defaults` may stand after them.
	tables := entry{Value: &yamlNode{}}
	defaults := entry{Value: &yamlNode{}}
	mirrorLine := 0
	r.readKeys(entry{"the file", root, root.line}, keyReaders{
		"database": func(e entry) { f.Database = r.readLocation(e, "a SQLite file", "postgres", "postgresql") },
		"mailbox":  func(e entry) { f.Mailbox = r.readLocation(e, "a folder", "s3") },
		"mirror": func(e entry) {
			f.Mirror = r.readLocation(e, "a folder", "s3")
			mirrorLine = e.Line
		},
		"url":         func(e entry) { f.URLs = r.readAddresses(e) },
		"cycles":      func(e entry) { f.Cycles = r.readCycles(e) },
		"retain":      func(e entry) { f.Retain = r.readDuration(e) },
		"upstream":    func(e entry) { f.Upstream = r.readUpstream(e) },
		"lists":       func(e entry) { f.Lists = readNamed(r, e, r.readText) },
		"tables":      func(e entry) { tables = e },
		"defaults":    func(e entry) { defaults = e },
		"node_sql":    func(e entry) { f.NodeSQL = At[string]{r.readIncludedFile(e), e.Line} },
		"node_sqlite": func(e entry) { f.NodeSQLite = r.readSQLiteVersion(e) },
		"framework":   func(e entry) { f.Framework = At[string]{r.readWord(e, "django", "rails", "prisma"), e.Line} },
		"types":       func(e entry) { f.Types = readNamed(r, e, r.readText) },
		"requests": func(e entry) {
			for _, request := range readNamed(r, e, r.readRequest) {
				f.Requests = append(f.Requests, request.Value)
			}
		},
		"hooks": func(e entry) {
			r.readKeys(e, keyReaders{
				"before_cycle": func(e entry) { f.BeforeCycle = r.readVerbatim(e) },
				"after_cycle":  func(e entry) { f.AfterCycle = r.readVerbatim(e) },
			})
		},
	})
	if f.Mirror != "" && f.Mirror == f.Mailbox {
		r.faults.Add(mirrorLine, "mirror is the mailbox itself; name a folder or a bucket that outlives this machine")
	}
	f.Tables, f.Defaults = r.readTables(tables, defaults)
	if f.Database == "" && r.faults.Err() == nil {
		r.faults.Add(0, "the file names no database; "+
			"add `database: FILE`, or start anew with `satchel hub init DATABASE`")
	}
	return f
}

var sqliteVersion = lazyregexp.New(`^3\.(\d{1,2})(\.\d+)?$`)

// readSQLiteVersion reads a version of SQLite, and returns its second number.
func (r *reader) readSQLiteVersion(e entry) At[int] {
	match := sqliteVersion().FindStringSubmatch(r.readText(e))
	if match == nil {
		r.faults.Add(e.Line, "`node_sqlite` is no version of SQLite; "+
			"write the oldest that nodes' applications have, such as 3.38")
		return At[int]{}
	}
	minor, _ := strconv.Atoi(match[1]) // it is one or two digits
	return At[int]{minor, e.Line}
}

// absolutePath resolves a path from the folder of the rules file.
func (r *reader) absolutePath(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(r.faults.Path), path)
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		r.faults.Add(0, "%v; name the rules file by its full path", err)
	}
	return absolute
}

// readLocation reads a path, or a URL of one of the schemes. local says what such a path names. A fault never
// quotes the URL, which may hold a password.
func (r *reader) readLocation(e entry, local string, schemes ...string) string {
	text := r.readText(e)
	scheme, _, isURL := strings.Cut(text, "://")
	switch {
	case text == "":
	case !isURL:
		return r.absolutePath(text)
	case !slices.Contains(schemes, scheme):
		r.faults.Add(e.Line, "%s cannot be a URL that starts with %q; "+
			"give the path of %s, or a URL that starts with %s://", e.Name, scheme, local, schemes[0])
	}
	return text
}

// maxAddresses bounds `url`, since a node may call them all at once.
const maxAddresses = 16

// readAddresses reads one URL of the hub, or a list of them. A fault never quotes one, as it may hold a
// password.
func (r *reader) readAddresses(e entry) (urls []string) {
	for _, item := range e.Value.list() {
		text := r.readText(itemOf(e, item))
		u, err := url.Parse(text)
		switch {
		case text == "":
		case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
			r.faults.Add(item.line, "url is not an HTTP address; write it like https://hub.example.com:8443")
		case strings.Contains(text, ",http"), strings.Contains(text, " http"):
			r.faults.Add(item.line, "url has several addresses in one text; "+
				"write them as a list, like [https://a, https://b]")
		case slices.Contains(urls, text):
			r.faults.Add(item.line, "url has the same address twice; keep one")
		default:
			urls = append(urls, text)
		}
	}
	if len(urls) > maxAddresses {
		r.faults.Add(e.Line, "url has %d addresses; keep at most %d", len(urls), maxAddresses)
	}
	return urls
}

// readCycles reads a cron expression, or OnChange.
func (r *reader) readCycles(e entry) string {
	text := r.readText(e)
	if text == "" || text == OnChange {
		return text
	}
	if _, err := schedule.Parse(text); err != nil {
		r.faults.Add(e.Line, `cycles: %v; write %s, or a cron expression in quotes, such as "*/15 * * * *"`,
			err, OnChange)
	}
	return text
}

var daysOrWeeks = lazyregexp.New(`^(\d{1,4}) ?(d|days?|w|weeks?)$`)

// ParseDuration reads a length of time above zero, such as 30d, 8w or 36h.
func ParseDuration(text string) (length time.Duration, ok bool) {
	length, _ = time.ParseDuration(text) // 0 unless it is valid
	if match := daysOrWeeks().FindStringSubmatch(strings.ToLower(text)); match != nil {
		count, _ := strconv.Atoi(match[1]) // at most four digits
		length = time.Duration(count) * day
		if strings.HasPrefix(match[2], "w") {
			length *= 7
		}
	}
	return length, length > 0
}

func (r *reader) readDuration(e entry) time.Duration {
	text := r.readText(e)
	length, ok := ParseDuration(text)
	if !ok && text != "" {
		r.faults.Add(e.Line, "%s cannot be %q; give a length of time above zero, with its unit, such as 30d, 8w or 36h",
			e.Name, text)
	}
	return length
}

// readIncludedFile returns the text of the file that e names.
func (r *reader) readIncludedFile(e entry) string {
	name := r.readText(e)
	if name == "" {
		return ""
	}
	content, err := readLimited(r.absolutePath(name))
	if err != nil {
		r.faults.Add(e.Line, "%s: %v; give the path of a file of SQL, from the folder of the rules", e.Name, err)
		return ""
	}
	text, _, err := decode(content)
	if err != nil {
		r.faults.Add(e.Line, "%s: %s: %v", e.Name, name, err)
	}
	return text
}
