// Package spool holds bytes, changes and maps for the length of one command: in memory
// while they are few, and then in a private temporary file. The file goes when it is
// closed, be that by Close, by the garbage collector or by the end of the process.
package spool

import (
	"bytes"
	"io"
	"os"

	"github.com/satchel/satchel/txfile"
)

// maxInMemory is the most bytes that a Spool keeps in memory.
const maxInMemory = 2 << 20

// Spool is written at its end, and read anywhere. Its zero value is empty.
type Spool struct {
	memory []byte
	file   *os.File
	size   int64
}

// Write implements io.Writer.
func (s *Spool) Write(data []byte) (int, error) {
	if s.file == nil && len(s.memory)+len(data) <= maxInMemory {
		s.memory = append(s.memory, data...)
		s.size += int64(len(data))
		return len(data), nil
	}
	if s.file == nil {
		if err := s.moveToFile(); err != nil {
			return 0, err
		}
	}
	n, err := s.file.Write(data)
	s.size += int64(n)
	return n, err
}

// moveToFile makes the temporary file, and moves the bytes from memory to it.
func (s *Spool) moveToFile() error {
	file, err := createTemporary()
	if err != nil {
		return err
	}
	s.file = file
	if len(s.memory) > 0 {
		if _, err := file.Write(s.memory); err != nil {
			return err
		}
	}
	s.memory = nil
	return nil
}

// Size returns the number of bytes written.
func (s *Spool) Size() int64 { return s.size }

// Section reads length bytes from offset on.
func (s *Spool) Section(offset, length int64) io.Reader {
	if s.file == nil {
		return bytes.NewReader(s.memory[offset:][:length])
	}
	return io.NewSectionReader(s.file, offset, length)
}

// Close discards the bytes, and any temporary file.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is wanted any more
	}
	*s = Spool{}
}

// Changes is a Spool of changes.
type Changes struct {
	spool   Spool
	encoder *txfile.Encoder
	count   int
}

// NewChanges returns an empty spool of changes, which the caller must close.
func NewChanges() *Changes {
	c := &Changes{}
	c.encoder = txfile.NewEncoder(&c.spool)
	return c
}

// Write adds a change.
func (c *Changes) Write(change txfile.Change) error {
	c.count++
	return c.encoder.Write(change)
}

// Len counts the changes.
func (c *Changes) Len() int { return c.count }

// Flush lets go of the values of the changes that were written.
func (c *Changes) Flush() error { return c.encoder.Flush() }

// Read gives all the changes, block by block.
func (c *Changes) Read(yield func([]txfile.Change, error) bool) {
	if err := c.encoder.Flush(); err != nil {
		yield(nil, err)
		return
	}
	txfile.Read(c.spool.Section(0, c.spool.Size()))(yield)
}

// Close discards the changes, and any temporary file.
func (c *Changes) Close() { c.spool.Close() }
