package main

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/satchel/satchel/hub"
)

func init() {
	register(command{
		name: "hub migrate", args: "FILE.sql",
		summary: "Change the hub's schema with a script, and have the nodes follow",
		about: `Runs the script and then does what ` + "`satchel hub setup`" + ` does, in one transaction: if
anything fails, nothing changes. Edit satchel.yaml first if it names something that
the script renames or drops. The script itself never runs at a node.`,
		example: "satchel hub migrate add-tier.sql --dry-run\nsatchel hub migrate add-tier.sql",
		flags:   setupFlags(),
		run: onHub(func(c *call, h *hub.Hub) error {
			content, err := os.ReadFile(c.args[0])
			if err != nil {
				return fmt.Errorf("read the migration: %w", err)
			}
			script, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(content))
			if err != nil {
				return fmt.Errorf("read %s: %w; save it as UTF-8", c.args[0], err)
			}
			if strings.TrimSpace(script) == "" {
				return fmt.Errorf("%s is empty; write the migration's SQL into it", c.args[0])
			}
			return setUp(c, h, script)
		}),
	})
}
