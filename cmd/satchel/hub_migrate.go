package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name: "hub migrate", args: "FILE.sql|COMMAND…",
		summary: "Change the hub's schema with a script or your own tool, and have the nodes follow",
		about: `Runs the script and then does what ` + "`satchel hub setup`" + ` does, in one transaction: if
anything fails, nothing changes. Edit satchel.yaml first if it names something that
the script renames or drops. The script itself never runs at a node.

After --, it runs a cycle and then that command, with capture out of its way. What the
command does stays, even if the rules then need mending.`,
		example: "satchel hub migrate add-tier.sql --dry-run\nsatchel hub migrate add-tier.sql\n" +
			"satchel hub migrate -- python manage.py migrate",
		flags: setupFlags(),
		run:   onHub(migrateHub),
	})
}

func migrateHub(c *invocation, h *office.Hub) error {
	if len(c.args) == 1 && isScript(c.args[0]) {
		script, err := readMigration(c.args[0])
		if err != nil {
			return err
		}
		return setUp(c, h, office.SetupOptions{Migration: script})
	}
	if strings.HasSuffix(c.args[0], ".sql") {
		return usagef("%q is one argument too many", c.args[1])
	}
	tool, err := c.migrationTool(c.args)
	if err != nil {
		return err
	}
	return setUp(c, h, office.SetupOptions{Tool: tool})
}

// resumeAfterTool returns the command that installs the rules after a tool whose setup has failed.
func resumeAfterTool(c *invocation, found []office.Rename) string {
	words := []string{"hub setup"}
	for _, flag := range []string{"renamed", "dropped"} {
		for _, word := range c.flags.StringSlice(flag) {
			words = append(words, "--"+flag, shellWord(word))
		}
	}
	for _, rename := range found {
		words = append(words, "--renamed", shellWord(rename.Table+"."+rename.Column+"="+rename.To))
	}
	return c.hubCommand(strings.Join(words, " "))
}

// isScript tells a file of SQL from a program.
func isScript(word string) bool {
	if strings.EqualFold(filepath.Ext(word), ".sql") {
		return true
	}
	_, err := exec.LookPath(word)
	return err != nil
}

func readMigration(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("read the migration: %w", err)
	}
	script, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(content))
	if err != nil {
		return "", fmt.Errorf("read %s: %w; save it as UTF-8", path, err)
	}
	if strings.TrimSpace(script) == "" {
		return "", fmt.Errorf("%s is empty; write the migration's SQL into it", path)
	}
	return script, nil
}
