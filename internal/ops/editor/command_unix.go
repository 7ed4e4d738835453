//go:build unix

package editor

import "os/exec"

const usual = "vi"

func command(program, path string) *exec.Cmd {
	return exec.Command("/bin/sh", "-c", program+` "$1"`, "sh", path)
}
