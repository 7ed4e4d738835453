package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/editform"
	"github.com/satchel/satchel/internal/ops/editor"
	"github.com/satchel/satchel/rejects"
)

func init() {
	register(command{
		name: "rejects edit", args: "ID",
		summary: "Correct a reject in your editor, and retry it",
		about: `The editor is $VISUAL, else $EDITOR. An edit that cannot be read, or that is
rejected again, stays in its file, and --from takes it up where you left it.`,
		example: "satchel rejects edit 7\nsatchel rejects edit 7 --from reject-7.txt",
		flags: hubFlags(orderFlags(
			&cli.StringFlag{Name: "from", Usage: "go on with the edit in `FILE`"},
			&cli.BoolFlag{Name: "all", Usage: "list every change, however many"},
		)...),
		run: onHub(editReject),
	})
}

// maxEdited is how many changes go into the file unasked.
const maxEdited = 1000

func editReject(c *invocation, h *office.Hub) error {
	r, err := c.rejectDetail(h, maxEdited)
	switch {
	case err != nil:
		return err
	case r.State.Closed():
		return fmt.Errorf("reject %d is closed: it was %s", r.ID, r.State)
	case r.Site == rejects.AtNode:
		return fmt.Errorf("reject %d is of rows that the node refused; "+
			"correct them in the hub's tables, then retry it", r.ID)
	}
	original := editform.Format(r.Reject, r.Shown)
	path := c.flags.String("from")
	isDraft := path == ""
	if isDraft {
		path, err = editor.Draft(fmt.Sprintf("satchel-reject-%d-*.txt", r.ID), original)
	} else {
		_, err = os.Stat(path)
	}
	if err != nil {
		return err
	}
	finished, err := c.editAndRetry(h, r, path, original)
	if finished && isDraft {
		unremoved := os.Remove(path)
		return errors.Join(err, unremoved)
	}
	if !finished {
		resume := fmt.Sprintf("rejects edit %d --from %s", r.ID, shellWord(path))
		if c.flags.Bool("all") {
			resume += " --all"
		}
		c.notef("Your edit is kept. To go on with it: %s", c.hubCommand(resume))
	}
	return err
}

// editAndRetry opens the file in the editor, and retries the reject as edited. It reports whether
// the file is needed no more.
func (c *invocation) editAndRetry(h *office.Hub, r office.RejectDetail, path string, original []byte) (bool, error) {
	text, err := editor.Edit(path)
	if err != nil {
		return bytes.Equal(text, original), err
	}
	order := c.order()
	order.Correction, err = editform.Parse(text, r.Reject, r.Shown)
	if err != nil {
		return false, fmt.Errorf("read the edit: %w", err)
	}
	if order.Correction.Empty() {
		c.printf("The edit changes nothing, so nothing was done.")
		c.printNext("run `%s` to try it as it is.", c.hubCommand(fmt.Sprint("rejects retry ", r.ID)))
		return true, nil
	}
	err = c.settle(h, rejects.Filter{IDs: []int64{r.ID}}, order)
	return err == nil && !order.DryRun, err
}
