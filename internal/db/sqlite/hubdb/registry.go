package hubdb

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// The registry has a record of what was installed for each owner: a log, a
// watch, or the table of a query.
const createRegistry = "CREATE TABLE IF NOT EXISTS satchel_installed " +
	"(owner TEXT PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID"

const (
	queryOwner  = "query "
	watchPrefix = "watch_"
)

func logOwner(id txfile.TableID) string { return fmt.Sprint("log_", id) }

func watchOwner(id int64) string { return fmt.Sprint(watchPrefix, id) }

// record is what was installed for one owner. SQLite rewrites triggers and indexes at a rename,
// so it avoids names, except in Table and Columns, which have the names at the time of Install.
type record struct {
	Table string `json:"Table"`
	// Columns has the plainColumns of a log's table.
	Columns []string `json:"Columns,omitempty"`
	// Triggers has the digest of each trigger, by name.
	Triggers map[string]string `json:"Triggers,omitempty"`
	// Uniques has the unique indexes that the triggers know of.
	Uniques []string `json:"Uniques,omitempty"`
	// Version is the captureVersion of a log's triggers.
	Version int `json:"Version,omitempty"`
}

func (tx *transaction) register(owner string, r record) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	_, err = tx.conn.Exec("INSERT OR REPLACE INTO satchel_installed VALUES (?, ?)", owner, string(text))
	return err
}

// records returns the registry by owner. It leaves out a damaged record, which so counts as lapsed.
func (tx *transaction) records() (map[string]record, error) {
	found, err := tx.exists("satchel_installed")
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, nil
	}
	records := map[string]record{}
	return records, tx.conn.Query("SELECT owner, record FROM satchel_installed", func(row []any) error {
		var r record
		if json.Unmarshal([]byte(fmt.Sprint(row[1])), &r) == nil {
			records[fmt.Sprint(row[0])] = r
		}
		return nil
	})
}

// digestedWords are the keywords that count in the digest of a trigger.
var digestedWords = []string{
	"BEFORE", "AFTER", "INSERT", "UPDATE", "DELETE", "WHEN", "WHERE", "AND", "OR", "IS", "NOT", "NULL", "old", "new",
}

// triggerDigest is a digest of a trigger, less what a rename may rewrite: names, and
// strings, whose quotes it changes.
func triggerDigest(sql string) string {
	digest := sha256.New()
	for _, t := range sqltext.WithoutSpace(sqltext.SQLite.Tokens(sql)) {
		isOwnName := t.Kind == sqltext.Word && strings.HasPrefix(t.Text, "satchel_")
		if t.Kind == sqltext.Number || t.Kind == sqltext.Symbol || isOwnName || t.Is(digestedWords...) {
			digest.Write([]byte(value.Fold(t.Text)))
		}
		digest.Write([]byte{0})
	}
	return fmt.Sprintf("%x", digest.Sum(nil)[:12])
}

// uniqueSignatures spells the unique indexes of t, with columns by their places.
func uniqueSignatures(t *schema.Table) (spelled []string) {
	spell := func(sql string) string {
		return strings.Join(mapped(sqltext.WithoutSpace(sqltext.SQLite.Tokens(sql)), func(token sqltext.Token) string {
			if i := t.Column(token.Name()); i >= 0 && token.Kind != sqltext.String {
				return fmt.Sprint("#", i)
			}
			return token.Name()
		}), " ")
	}
	for _, index := range t.Indexes {
		if index.Unique {
			terms := mapped(index.Terms, func(term schema.Term) string {
				return fmt.Sprint(t.Column(term.Column), " ", spell(term.Expression), " ", term.Collation)
			})
			spelled = append(spelled, strings.Join(terms, ",")+";"+spell(index.Where))
		}
	}
	return spelled
}

// plainColumns names the columns that are not generated, in order.
func plainColumns(t *schema.Table) (names []string) {
	for _, c := range t.Columns {
		if !c.Generated {
			names = append(names, c.Name)
		}
	}
	return names
}
