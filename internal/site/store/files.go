package store

import (
	"time"

	"github.com/satchel/satchel/txfile"
)

// Files keeps the node's sealed files until they expire. A file is stored in parts, which are
// numbered from 0, and exists from its AddFile on.
type Files interface {
	// AddFilePart stores one part of a file.
	AddFilePart(file uint64, part int64, content []byte) error
	// AddFile records a file whose parts are all stored.
	AddFile(f File, packed time.Time) error
	// DropPartsFrom drops a file's parts from one on, and those of all later files.
	DropPartsFrom(file uint64, part int64) error
	// DropFile drops one file with its parts.
	DropFile(file uint64) error
	// DropAllFiles drops all files and parts.
	DropAllFiles() error

	// Files returns, in order, the files whose numbers are above after.
	Files(after uint64) ([]File, error)
	// FilePart returns one part of a file, or nil past its end.
	FilePart(file uint64, part int64) ([]byte, error)
	// HasFile reports whether a file has both that number and that id.
	HasFile(at txfile.Position) (bool, error)
	// OldestFile returns the lowest number of any file, or 0 if there is none.
	OldestFile() (uint64, error)

	// AcknowledgeFiles records that the hub had the files in (after, through] as of a cycle.
	AcknowledgeFiles(after, through uint64, cycle txfile.Cycle) error
	// UnacknowledgeFiles records that the hub no longer has the files above after.
	UnacknowledgeFiles(after uint64) error
	// ExpireFiles drops the oldest files that the hub had by a cycle, but none from number keep on.
	ExpireFiles(cycle txfile.Cycle, keep uint64) error
}

// File is one of the node's files.
type File struct {
	Position txfile.Position
	Size     int64
}
