// Package rules reads satchel.yaml. It checks all that can be checked without
// the database, and keeps the line of everything else for package plan.
package rules

import (
	"fmt"
	"time"
)

// File is a satchel.yaml, with paths made absolute, the environment read, and
// defaults applied.
type File struct {
	// Path is the file as the user named it.
	Path string
	// Database is a file, or a postgres:// or postgresql:// URL.
	Database string
	// Mailbox is a folder, or an s3:// URL.
	Mailbox string
	URL     string
	// Cycles is a cron expression, or "on-change".
	Cycles   string
	Retain   time.Duration
	Lists    []List
	Tables   []Table
	Requests []Request
	// NodeSQL is the content of the node_sql file.
	NodeSQL At[string]
	// BeforeCycle and AfterCycle are the commands of `hooks`, as written: their
	// ${…} is left to the shell.
	BeforeCycle string
	AfterCycle  string
}

// At is a setting with its line. Line is 0 where the file does not give it.
type At[T any] struct {
	Value T
	Line  int
}

// Entry is one item of a map whose keys are the user's names.
type Entry[T any] struct {
	Name  string
	Value T
	Line  int
}

// List is a named query.
type List = Entry[string]

// Table is an entry of `tables`.
type Table struct {
	Name string
	Line int
	// Send is empty for upload-only. `all` is one Rule with nothing set.
	Send []Rule
	// Accept has Line 0 if neither the table nor `defaults` states it.
	Accept     At[Accept]
	Omit       []Column
	Readonly   []Column
	Key        []Column
	References []Entry[string]
	Merge      []Entry[Merge]
	Check      At[string]
	// Pause is `on_reject: pause`.
	Pause bool
	// Bits is 32 or 64.
	Bits     int
	Renumber At[bool]
	// Instead is by "insert", "update" or "delete".
	Instead []Entry[string]
	As      At[string]
	Rename  []Entry[string]
	Compute []Entry[string]
	Query   At[string]
	// Inherited holds the lines of what came from `defaults`. A column named
	// there need not be in every table.
	Inherited map[int]bool
}

// Column is the name of a column.
type Column = At[string]

// Rule is one way for a node to hold a row. At most one of List, Param, Follow
// and ReferencedBy is set.
type Rule struct {
	Line         int
	List         string
	Param        string
	Follow       string
	ReferencedBy string
	// By has one column, or for Follow and ReferencedBy one or more.
	By    []string
	Where string
	// Accept is All unless the rule narrows it.
	Accept Accept
}

// Accept is a set of things that a node may do.
type Accept uint8

// The members of an Accept.
const (
	Insert Accept = 1 << iota
	Update
	Delete
	All = Insert | Update | Delete
)

// Merge says what happens when both sides changed a column.
type Merge struct {
	// Rule is reject, hub, node, max, min, priority, add or sql.
	Rule string
	SQL  string `json:",omitempty"`
}

// Request is an entry of `requests`.
type Request struct {
	Name  string
	Line  int
	Args  []string
	Holds []Entry[string]
	// Allow is a query, "all", or empty.
	Allow  At[string]
	SQL    At[string]
	AtNode bool
}

// Error is a fault in the file. Its Message ends with the remedy.
type Error struct {
	Path    string
	Line    int
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Path + ": " + e.Message
	}
	return fmt.Sprintf("%s:%d: %s", e.Path, e.Line, e.Message)
}
