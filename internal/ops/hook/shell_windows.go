package hook

import (
	"context"
	"os/exec"
	"syscall"
)

// shellCommand writes the command line itself, because cmd.exe does not read Go's quoting.
func shellCommand(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "cmd.exe")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + command + `"`}
	return cmd
}
