//go:build satchel_extension

package main

/*
#cgo linux LDFLAGS: -ldl
#include "bridge.h"
*/
import "C"

import (
	"runtime/cgo"
	"sync"

	"github.com/satchel/satchel/internal/ops/extension"
)

// ballast is never touched, and so takes no memory. Without it the collector would run every few megabytes of a sync.
var ballast = sync.OnceValue(func() []byte { return make([]byte, 16<<20) })

//export satchelOpenSession
func satchelOpenSession(path *C.char) C.uintptr_t {
	ballast()
	return C.uintptr_t(cgo.NewHandle(extension.NewSession(C.GoString(path))))
}

//export satchelCloseSession
func satchelCloseSession(session C.uintptr_t) {
	handle := cgo.Handle(session)
	handle.Value().(*extension.Session).Close()
	handle.Delete()
}

//export satchelAnswer
func satchelAnswer(session C.uintptr_t, call *C.struct_call) {
	reply := cgo.Handle(session).Value().(*extension.Session).Answer(extension.Call{
		Function:    C.GoString(call.function),
		Args:        [2]string{C.GoString(call.args[0]), C.GoString(call.args[1])},
		Interrupted: func() bool { return C.satchel_is_interrupted(call) != 0 },
	})
	switch {
	case reply.Error != "":
		call.error = C.CString(reply.Error)
	case reply.JSON != "":
		call.json = C.CString(reply.JSON)
	default:
		call.number = C.int64_t(reply.Number)
	}
}
