package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// heal measures the bytes that a node and its hub exchange, after the hub has lost changes to ten of the node's rows.
func heal(f *fleet) {
	const node = "director"
	f.wholesale(f.bench.sized(30))
	f.hub.write("INSERT INTO posting SELECT 'director', id FROM route")
	f.command(nil, "node", "add", node)
	f.command(nil, "hub", "backup", "backup.db")
	f.hub.write("UPDATE shop SET street = 'Lost' WHERE id IN (SELECT id FROM shop ORDER BY id % 97, id LIMIT 10)")
	f.command(nil, "hub", "cycle")
	f.sync(node)

	f.command(nil, "hub", "restore", "backup.db", "--yes")
	ours := 0
	for range 4 {
		ours += f.bytesOfRound(node)
	}
	f.expectSubset(node)
	f.command(nil, "rejects", "retry", "--survivors")
	f.expect("changes brought back", f.hub.number("SELECT count(*) FROM shop WHERE street = 'Lost'"), 10)

	f.command(nil, "node", "refresh", node)
	whole := f.bytesOfRound(node)
	f.report("`heal`: a node of a hub that has lost ten changes",
		fmt.Sprintf("%d bytes", ours),
		fmt.Sprintf("%d bytes: a refresh of all its rows", whole),
		fmt.Sprintf("%.3f", float64(ours)/float64(whole)))
}

// bytesOfRound carries a node's files to a cycle and the answer back, in a new folder. It returns the size of both.
func (f *fleet) bytesOfRound(node string) (size int) {
	stick := f.path("stick")
	f.fail(os.RemoveAll(stick))
	f.fail(os.Mkdir(stick, 0o700))
	sizes := map[string]int{}
	measure := func(path string, file fs.FileInfo, err error) error {
		if err == nil && !file.IsDir() {
			sizes[path] = int(file.Size())
		}
		return err
	}
	f.command(nil, "sync", node+".db", "--via", stick)
	f.fail(filepath.Walk(stick, measure))
	f.command(nil, "hub", "cycle", "--for", node, "--via", stick)
	f.fail(filepath.Walk(stick, measure))
	f.command(nil, "sync", node+".db", "--via", stick)
	for _, one := range sizes {
		size += one
	}
	return size
}
