package main

import (
	"errors"
	"fmt"
)

// huge measures the peak memory while one huge value, and then an edit of it, goes from node to hub to node.
func huge(f *fleet) {
	mebibytes := f.bench.sized(64)
	schema := "CREATE TABLE film (id INTEGER PRIMARY KEY, content " + f.engine.blob + ")"
	f.create([]string{schema}, "tables: {film: {send: all}}", "ana", "ben")
	carry := func(what, statement string) {
		f.node("ana").write(statement)
		spent := f.sync("ana").then(f.command(nil, "hub", "cycle")).then(f.sync("ana")).then(f.sync("ben"))
		_, sent := f.node("ana").digest("SELECT * FROM film")
		if count, arrived := f.node("ben").digest("SELECT * FROM film"); count != 1 || arrived != sent {
			f.fail(errors.New("the film did not arrive as it was sent"))
		}
		f.reportPeak(fmt.Sprintf("`huge`: peak memory, %s value of %d MiB", what, mebibytes), spent)
	}
	carry("a new", fmt.Sprintf("INSERT INTO film VALUES (1, randomblob(%d))", mebibytes<<20))
	carry("an edit of a", "UPDATE film SET content = CAST('changed' || substr(content, 8) AS BLOB)")
}
