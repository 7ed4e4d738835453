package spelling

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestShellReadsTheSameWords(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("there is no sh")
	}
	words := []string{
		"", "a b", "it's", "$(echo no)", "`echo no`", "a;b|c&d>e",
		"*", "~", "#", `\`, "{a,b}", "!!", "é", "@2.a=b",
	}
	out, err := exec.Command("sh", "-c", `printf '%s\n' `+Shell(append(words, "a\nb\x1b")...)).Output()
	got := strings.Split(string(out), "\n")
	if err != nil || !slices.Equal(got, append(words, `a\nb\x1b`, "")) {
		t.Errorf("the shell read %q, %v", got, err)
	}
}
