package editor

import (
	"os"
	"os/exec"
	"syscall"
)

// defaultProgram is the editor of a user who has named none.
const defaultProgram = "notepad"

// shellCommand returns a command that has the shell run program, with path as its last argument.
// It writes the command line itself, because cmd.exe does not read Go's quoting.
func shellCommand(program, path string) *exec.Cmd {
	cmd := exec.Command("cmd.exe")
	cmd.Env = append(os.Environ(), "SATCHEL_EDIT="+path)
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + program + ` "%SATCHEL_EDIT%""`}
	return cmd
}
