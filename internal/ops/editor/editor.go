// Package editor lets the user change a file in their own editor: Draft writes the file, and
// Edit opens it. Both are in editor.go.
package editor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
)

// Draft writes text to a new temporary file that only the user can read. pattern
// is as for os.CreateTemp.
func Draft(pattern string, text []byte) (path string, err error) {
	file, err := os.CreateTemp("", pattern)
	if err != nil {
		return "", err
	}
	if _, err := file.Write(text); err != nil {
		return file.Name(), errors.Join(err, file.Close())
	}
	return file.Name(), file.Close()
}

// Edit runs $VISUAL or $EDITOR on a file, at the process's terminal, and returns
// what the file then holds, even if the editor failed. The variable is a command
// for the shell, so it may have flags; the path is never read as one.
func Edit(path string) ([]byte, error) {
	program := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), defaultProgram)
	cmd := shellCommand(program, path)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	editorErr := cmd.Run()
	text, err := os.ReadFile(path)
	if editorErr != nil {
		return text, fmt.Errorf("the editor %q failed: %w; $VISUAL or $EDITOR names another", program, editorErr)
	}
	return text, err
}
