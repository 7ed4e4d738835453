//go:build !unix

package pgtest

import (
	"fmt"
	"runtime"
	"syscall"
)

type account = *syscall.SysProcAttr

func serverAccount(string) (account, error) {
	return nil, fmt.Errorf("%w on %s", errAbsent, runtime.GOOS)
}
