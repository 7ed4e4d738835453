// Package rules reads satchel.yaml. It checks all that can be checked without
// the database, and keeps the line of everything else for package plan.
//
// Read rules.go first, for what a File holds. load.go reads the keys of the top level, and
// table.go and request.go those below it, from the tree that yaml.go makes of the text.
package rules

import (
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
	// Mirror is a second folder or s3:// URL, or empty.
	Mirror string
	// URLs are where nodes reach the hub.
	URLs []string
	// Cycles is a cron expression, or "on-change".
	Cycles   string
	Retain   time.Duration
	Upstream Upstream
	Lists    []List
	Tables   []Table
	Requests []Request
	// Defaults is the entry of a table that states nothing, and is sent to all unless `defaults` says otherwise.
	Defaults Table
	// NodeSQL is the content of the node_sql file.
	NodeSQL At[string]
	// NodeSQLite is the N of `node_sqlite: 3.N`, or 0.
	NodeSQLite At[int]
	// Framework is django, rails, prisma or empty.
	Framework At[string]
	// Types gives, by a type of the hub's, its form at nodes.
	Types []Entry[string]
	// BeforeCycle and AfterCycle are the commands of `hooks`, as written: their
	// ${…} is left to the shell.
	BeforeCycle string
	AfterCycle  string
}

// At is a setting with its line. Line is 0 where the file does not give it.
type At[T any] struct {
	Value T   `json:"Value"`
	Line  int `json:"Line"`
}

// Entry is one item of a map whose keys are the user's names.
type Entry[T any] struct {
	Name  string `json:"Name"`
	Value T      `json:"Value"`
	Line  int    `json:"Line"`
}

// List is a named query.
type List = Entry[string]

// Table is an entry of `tables`.
type Table struct {
	Name string `json:"Name"`
	Line int    `json:"Line"`
	// Send is empty for upload-only and local. `all` is one Rule with nothing set.
	Send []Rule `json:"Send"`
	// Local is `send: local`.
	Local bool `json:"Local,omitempty"`
	// Accept has Line 0 if neither the table nor `defaults` states it.
	Accept     At[Accept]      `json:"Accept"`
	Omit       []Column        `json:"Omit"`
	Readonly   []Column        `json:"Readonly"`
	Key        []Column        `json:"Key"`
	References []Entry[string] `json:"References"`
	Merge      []Entry[Merge]  `json:"Merge"`
	Check      At[string]      `json:"Check"`
	// Columns, unless it is empty, has the only columns that are sent.
	Columns []Column `json:"Columns,omitempty"`
	// Together has groups of columns. An empty group stands for all.
	Together [][]Column `json:"Together,omitempty"`
	// Cascade names the tables whose rows a node's change may delete or change through a foreign key.
	Cascade []At[string] `json:"Cascade,omitempty"`
	// Pause is `on_reject: pause`.
	Pause bool `json:"Pause"`
	// Split is `on_reject: split`.
	Split bool `json:"Split,omitempty"`
	// Types gives, by column, its form at nodes.
	Types []Entry[string] `json:"Types,omitempty"`
	// Fill gives, by column, the SQL for inserts that were written before the column existed.
	Fill []Entry[string] `json:"Fill,omitempty"`
	// Bits is 32 or 64.
	Bits     int      `json:"Bits"`
	Renumber At[bool] `json:"Renumber"`
	// Rising has Line 0 if neither the table nor `defaults` states it.
	Rising At[bool] `json:"Rising,omitzero"`
	// Instead holds SQL under the names "insert", "update" and "delete".
	Instead []Entry[string] `json:"Instead"`
	As      At[string]      `json:"As"`
	Rename  []Entry[string] `json:"Rename"`
	Compute []Entry[string] `json:"Compute"`
	Query   At[string]      `json:"Query"`
	// Writable and IDsLine serve only to check a branch's rules: Readonly and the fields above have what they say.
	Writable []Column `json:"-"`
	IDsLine  int      `json:"-"`
	// Inherited holds the lines of what came from `defaults`. A column named
	// there need not be in every table.
	Inherited map[int]bool `json:"Inherited"`
}

// Column is the name of a column.
type Column = At[string]

// Rule is one way for a node to hold a row. At most one of List, Param, Follow
// and ReferencedBy is set.
type Rule struct {
	Line         int    `json:"Line"`
	List         string `json:"List"`
	Param        string `json:"Param"`
	Follow       string `json:"Follow"`
	ReferencedBy string `json:"ReferencedBy"`
	// By has one column, or for Follow and ReferencedBy one or more.
	By    []string `json:"By"`
	Where string   `json:"Where"`
	// Accept is All unless the rule narrows it.
	Accept Accept `json:"Accept"`
}

// Accept is a set of the kinds of change that a node may make.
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
	// Rule is one of the constants of package merge.
	Rule string `json:"Rule"`
	SQL  string `json:"SQL,omitempty"`
}

// Request is an entry of `requests`.
type Request struct {
	Name  string          `json:"Name"`
	Line  int             `json:"Line"`
	Args  []string        `json:"Args"`
	Holds []Entry[string] `json:"Holds"`
	// Allow is a query, "all", or empty.
	Allow  At[string] `json:"Allow"`
	SQL    At[string] `json:"SQL"`
	AtNode bool       `json:"AtNode"`
}
