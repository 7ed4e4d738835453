package protocol

import (
	"runtime/debug"
	"sync"
)

const modulePath = "github.com/satchel/satchel"

// stampedRelease is set by the script that builds an archive.
var stampedRelease string

// Release names the Satchel in this program, whether that is the command or a
// program that embeds it: a version, a commit, or "(devel)".
var Release = sync.OnceValue(func() string {
	if stampedRelease != "" {
		return stampedRelease
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if module.Path == modulePath && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
})
