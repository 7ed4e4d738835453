package main

import (
	"os"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/satchel/satchel/internal/system/disk"
)

func init() { scriptCommands["private"] = scriptPrivate }

// scriptPrivate is `private FILE…`: each file must exist, and be closed to other accounts.
func scriptPrivate(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args {
		_, err := os.Stat(ts.MkAbs(name))
		ts.Check(err)
		if disk.IsOpenToOthers(ts.MkAbs(name)) {
			ts.Fatalf("%s is open to other accounts", name)
		}
	}
}
