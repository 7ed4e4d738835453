package main

import (
	"errors"
	"fmt"

	"github.com/satchel/satchel/client"
)

// edit measures the bytes that a small edit of a large value puts on the lines of its writer and one other node.
func edit(f *fleet) {
	size := 1_000_000 * f.bench.sized(5)
	schema := "CREATE TABLE scan (id INTEGER PRIMARY KEY, image " + f.engine.blob + ")"
	f.create([]string{schema}, "tables: {scan: {send: all}}", "ana", "ben")
	carry := func(change string) (carried int64) {
		sync := func(node string) {
			var result client.Result
			f.command(&result, "sync", node+".db")
			carried += result.BytesSent + result.BytesReceived
		}
		f.node("ana").write(change)
		sync("ana")
		f.command(nil, "hub", "cycle")
		sync("ana")
		sync("ben")
		return carried
	}
	carry(fmt.Sprintf("INSERT INTO scan VALUES (1, randomblob(%d))", size))
	carried := carry("UPDATE scan SET image = CAST(substr(image, 1, 777) || 'changed' || substr(image, 778) AS BLOB)")
	_, sent := f.node("ana").digest("SELECT * FROM scan")
	_, arrived := f.node("ben").digest("SELECT * FROM scan")
	if arrived != sent || f.node("ben").number("SELECT length(image) FROM scan") != size+len("changed") {
		f.fail(errors.New("the edit did not arrive as it was made"))
	}
	f.report("`edit`: seven bytes put into a large value, from node to hub to node",
		fmt.Sprintf("%d bytes", carried), fmt.Sprintf("%d bytes: the value", size),
		fmt.Sprintf("%.4f", float64(carried)/float64(size)))
}
