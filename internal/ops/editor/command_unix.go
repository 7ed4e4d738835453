//go:build unix

package editor

import "os/exec"

// defaultProgram is the editor of a user who has named none.
const defaultProgram = "vi"

// shellCommand returns a command that has the shell run program, with path as its last argument.
func shellCommand(program, path string) *exec.Cmd {
	return exec.Command("/bin/sh", "-c", program+` "$1"`, "sh", path)
}
