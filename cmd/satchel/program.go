package main

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
)

// builtToRun matches where `go run` leaves a program: its work folder, or its cache.
var builtToRun = regexp.MustCompile(`/(go-build\d+/b\d+/exe|[0-9a-f]{64}-d)/[^/]+$`)

// program spells this program as the user started it, for commands to paste.
func program() string {
	info, ok := debug.ReadBuildInfo()
	if !ok || !builtToRun.MatchString(filepath.ToSlash(os.Args[0])) {
		return shellWord(os.Args[0])
	}
	if info.Main.Sum != "" {
		return "go run " + info.Path + "@" + info.Main.Version
	}
	if _, err := os.Stat("cmd/satchel"); err == nil {
		return "go run ./cmd/satchel"
	}
	return "go run " + info.Path
}
