package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/ops/dump"
)

func init() {
	register(command{
		name: "file dump", args: "FILE",
		summary: "Print what a transaction file holds",
		about: `Files wait in the mailbox, under up/ and down/NODE/, until they are acknowledged.
Long values are cut. With --json nothing is: it prints the header, and then each
record, as one object a line.`,
		example: "satchel file dump mailbox/up/ana.*.sat\nsatchel file dump FILE --db ana.db --json",
		flags:   fileFlags(),
		run:     fileDump,
	})
}

func fileDump(c *invocation) error {
	keys, err := fileKeys(c)
	if err != nil {
		return err
	}
	// A first reading proves the file, so that nothing of a damaged one is shown.
	f, err := dump.Read(c.args[0], keys, nil)
	if err != nil {
		return err
	}
	warnOfMissingSegments(c, f)
	w := bufio.NewWriter(c.stdout)
	show := func(r dump.Record) { printRecord(w, r) }
	if c.wantsJSON() {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(f); err != nil {
			return err
		}
		show = func(r dump.Record) { _ = encoder.Encode(r) } // Flush reports a failure
	} else {
		printHeader(c, f)
	}
	if _, err := dump.Read(c.args[0], keys, show); err != nil {
		_ = w.Flush() // what was read is still shown
		return err
	}
	return w.Flush()
}

func printHeader(c *invocation, f *dump.File) {
	t := newTable()
	switch {
	case f.Direction == "down":
		t.add("From", "the hub to "+f.Node)
		t.add("Place", fmt.Sprintf("cycle %d, after cycle %d", f.Number, f.Previous))
		t.add("Acknowledges", count(f.Ack, "file")+" of the node's, and "+count(f.Txs, "transaction"))
	case f.Number == 0:
		t.add("From", f.Node+" to the hub")
		t.add("Place", "none: this is a note, which only acknowledges")
		t.add("Acknowledges", fmt.Sprintf("cycle %d", f.Ack))
	default:
		t.add("From", f.Node+" to the hub")
		t.add("Place", fmt.Sprintf("the node's file %d", f.Number))
		t.add("Acknowledges", fmt.Sprintf("cycle %d", f.Ack))
	}
	t.add("Schema", fmt.Sprintf("version %d", f.Schema))
	t.add("Size", size(f.Size))
	for _, s := range f.Segments {
		t.add("Segment", s.Name+", "+size(s.Size))
	}
	for _, notice := range f.Down.Notices {
		switch {
		case notice.Reject != nil:
			t.add("Reject", fmt.Sprintf("%d is %s: %s", notice.Reject.ID, notice.Reject.State, notice.Reject.Message))
		case notice.Result != nil:
			t.add("Request", fmt.Sprintf("%d is %s", notice.Result.ID, notice.Result.State))
		case notice.Call != nil:
			t.add("Request", fmt.Sprintf("%d calls %s with %s", notice.Call.ID, notice.Call.Name, notice.Call.Args))
		}
	}
	t.add("Holds", describeContents(f))
	c.printTable(t)
	if f.Direction == "down" && f.Changes > 0 {
		c.printf("")
	}
}

func printRecord(w io.Writer, r dump.Record) {
	if r.Tx != 0 {
		label := ""
		if r.Label != "" {
			label = " " + value.Show(r.Label)
		}
		if r.Origin != "" {
			label += ", from " + value.Printable(r.Origin)
		}
		fmt.Fprintf(w, "\ntransaction %d%s, written on cycle %d\n", r.Tx, label, r.Base)
		return
	}
	key := make([]any, len(r.Key))
	for i, part := range r.Key {
		key[i] = part.Value
	}
	line := "  " + strings.TrimSpace(r.Op+" "+value.Printable(r.Table)) + " " + value.ShowKey(key)
	separator := ": "
	for _, column := range r.Columns {
		var values []string
		if column.Old != nil {
			values = append(values, value.Show(column.Old.Value))
		}
		if column.New != nil {
			values = append(values, value.Show(column.New.Value))
		}
		line += separator + value.Printable(column.Name) + "=" + strings.Join(values, " → ")
		separator = ", "
	}
	fmt.Fprintln(w, line)
}
