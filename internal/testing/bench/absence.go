package main

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// sizeOf returns the count and the bytes of the files below a folder.
func (f *fleet) sizeOf(folder string) (files, bytes int) {
	f.fail(filepath.Walk(folder, func(_ string, file fs.FileInfo, err error) error {
		if err == nil && !file.IsDir() {
			files++
			bytes += int(file.Size())
		}
		return err
	}))
	return files, bytes
}

// absence measures what waits for a node while the same rows change in cycle after cycle.
func absence(f *fleet) {
	const products = 500
	f.create([]string{catalogueSchema, fill("product", products, "i, 'Product ' || i, 100")}, catalogueRules, "ana")
	random := rand.New(rand.NewPCG(1, 2))
	away := func(cycles int) (waiting int) {
		for range cycles {
			var prices []statement
			for id := 1; id <= products; id++ {
				price := 199 + random.IntN(9800)
				prices = append(prices, statement{"UPDATE product SET price = ? WHERE id = ?", []any{price, id}})
			}
			f.hub.write(script(prices...))
			f.command(nil, "hub", "cycle")
		}
		_, waiting = f.sizeOf(f.path("mailbox"))
		f.sync("ana")
		f.expectAll("ana", "product")
		f.sync("ana")
		f.command(nil, "hub", "cycle")
		return waiting
	}
	cycles := max(5, int(300*f.bench.scale))
	once, all := away(1), away(cycles)
	f.report(fmt.Sprintf("`absence`: the files after %d cycles that each change %d prices", cycles, products),
		fmt.Sprintf("%d bytes", all),
		fmt.Sprintf("%d bytes: the same after one cycle", once),
		fmt.Sprintf("%.2f", float64(all)/float64(once)))
}

// manyAway has cycles with one change for all nodes, which are all absent. Then one of them calls.
func manyAway(f *fleet, t *trial, nodes int) {
	const unanswered, cycles = 4, 20
	f.create([]string{catalogueSchema, fill("product", 100, "i, 'Product ' || i, 100")}, catalogueRules, "ana")
	f.cloneNode("ana", nodes-1)
	reprice := func(turn int) { f.hub.write(fmt.Sprintf("UPDATE product SET price = price + 1 WHERE id = %d", turn+1)) }
	for turn := range unanswered {
		reprice(turn)
		var done office.Cycle
		f.command(&done, "hub", "cycle")
		f.expect("files", done.FilesDown, nodes)
	}
	filesBefore, bytesBefore := f.sizeOf(f.path("mailbox"))
	for turn := range cycles {
		reprice(turn)
		t.cycle()
	}
	if f.bench.verbose {
		files, bytes := f.sizeOf(f.path("mailbox"))
		const format = "%s  the mailbox had %d files of %d bytes, and has %d of %d\n"
		fmt.Fprintf(f.bench.log, format, t.label, filesBefore, bytesBefore, files, bytes)
	}
	t.sync("ana")
	if t.way != byHTTP { // a folder cannot tell the hub at once that the node has called
		t.cycle()
		t.sync("ana")
	}
	f.expectAll("ana", "product")
}
