package editor

import (
	"os"
	"os/exec"
	"syscall"
)

const usual = "notepad"

// command writes the command line itself: cmd.exe does not read Go's quoting.
func command(program, path string) *exec.Cmd {
	cmd := exec.Command("cmd.exe")
	cmd.Env = append(os.Environ(), "SATCHEL_EDIT="+path)
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + program + ` "%SATCHEL_EDIT%""`}
	return cmd
}
