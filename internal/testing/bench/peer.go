package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"
)

var (
	errNoPeer = errors.New("the peer needs the system's libsqlite3.so.0, with the session extension, and libzstd.so.1")

	// linkFailure matches what a linker prints when it lacks a library.
	linkFailure = regexp.MustCompile(`cannot find -l|library .*not found|undefined reference`)
)

// peerReport is what testdata/peer prints.
type peerReport struct {
	Version string
	// Apply is how long the changesets took to apply, and Changes the rows that they wrote.
	Apply   time.Duration
	Changes int
	// Compressed is the sum of their sizes under zstd -19, if that was asked for.
	Compressed int
}

// buildPeer builds the peer, and returns errNoPeer if its libraries are absent.
func (b *bench) buildPeer() (err error) {
	b.peerPath, err = b.build("internal/testing/bench/testdata/peer")
	if err != nil && linkFailure.MatchString(err.Error()) {
		return errNoPeer
	}
	return err
}

// peer has the session extension make a changeset of each script, and apply
// them all to a database that start has filled.
func (f *fleet) peer(start, scripts []string, compress bool) (report peerReport) {
	path := filepath.Join(f.dir, "peer.db")
	f.database(path).write(start...)
	job, err := json.Marshal(map[string]any{"Database": path, "Scripts": scripts, "Compress": compress})
	f.fail(err)
	if f.err != nil {
		return report
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(f.bench.ctx, f.bench.peerPath)
	cmd.Stdin = bytes.NewReader(job)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		f.fail(fmt.Errorf("the peer: %w: %s", err, &stderr))
	}
	f.fail(json.Unmarshal(output, &report))
	f.bench.peerVersion = report.Version
	return report
}
