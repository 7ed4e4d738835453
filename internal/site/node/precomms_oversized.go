package node

import (
	"fmt"
	"os"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/disk"
	"github.com/satchel/satchel/txfile"
)

// maxSentValue is the size above which a value of an oversized transaction is kept
// at the node. The most values that a change can have then fit in a file.
const maxSentValue = txfile.MaxValueSize / txfile.MaxColumns / 2

// packOversized writes a transaction that is past the limits of a file. The transaction goes
// without its large values, to stand as a reject, and so holds up only what
// builds on it. The values are saved beside the database.
func (n *Node) packOversized(tx store.Tx, write func(txfile.Change) error) error {
	if err := write(protocol.Report{Oversized: true}.Change()); err != nil {
		return err
	}
	prefix := fmt.Sprintf("%s-tx%d-", n.path, tx.Number)
	number := 0
	err := n.db.Changes(tx, false, func(c txfile.Change) error {
		if c.Op == txfile.Report {
			return nil // a transaction has only one report
		}
		number++
		if value.Size(c.Key)+value.Size(c.Old)+value.Size(c.New) > txfile.MaxValueSize {
			if err := moveLargeValues(c, fmt.Sprintf("%schange%d-", prefix, number)); err != nil {
				return err
			}
		}
		return write(c)
	})
	if err != nil {
		return err
	}
	n.warn(fmt.Errorf("transaction %d is too large to send: a value may have %d MiB, and those of one change %d MiB. "+
		"It goes to the hub as a reject without its large values, which are saved as %s*",
		tx.Number, txfile.MaxValueSize>>20, txfile.MaxChangeSize>>20, prefix))
	return nil
}

// moveLargeValues saves a change's large values in files whose paths have that prefix, and leaves NULL for each.
func moveLargeValues(c txfile.Change, prefix string) error {
	for side, values := range map[string][]any{"key": c.Key, "old": c.Old, "new": c.New} {
		for i := range values {
			if value.Size(values[i:i+1]) <= maxSentValue {
				continue
			}
			if err := saveValue(fmt.Sprintf("%s%s%d", prefix, side, i+1), values[i]); err != nil {
				return err
			}
			values[i] = nil
		}
	}
	return nil
}

// saveValue writes a text or a blob to a file, durably.
func saveValue(path string, v any) error {
	file, err := disk.OpenPrivate(path, os.O_WRONLY|os.O_TRUNC)
	if err != nil {
		return err
	}
	defer file.Close()
	if text, ok := v.(string); ok {
		_, err = file.WriteString(text)
	} else {
		_, err = file.Write(v.([]byte))
	}
	if err != nil {
		return err
	}
	return file.Sync()
}
