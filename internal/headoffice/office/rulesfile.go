package office

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/headoffice/rules"
)

// rulesFile follows satchel.yaml, which may be edited and installed while a server runs.
type rulesFile struct {
	mutex sync.Mutex
	// latest is the last content that could be read, and broken is set if a later one could not.
	latest *rules.File
	broken bool
	// modified and size are those of the file when it was last read.
	modified time.Time
	size     int64
}

// latestRules returns satchel.yaml as it is now or, with broken, as it last could be read.
func (h *Hub) latestRules() (file *rules.File, broken bool) {
	f := &h.addresses.file
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.latest == nil {
		f.latest = h.rules
	}
	info, err := os.Stat(h.rules.Path)
	if err != nil || info.ModTime().Equal(f.modified) && info.Size() == f.size {
		return f.latest, f.broken
	}
	f.modified, f.size = info.ModTime(), info.Size()
	file, err = rules.Load(h.rules.Path)
	f.broken = err != nil
	if f.broken {
		h.options.Warn(fmt.Errorf("%w\n`url` stays as it was", err))
	} else {
		f.latest = file
	}
	return f.latest, f.broken
}

// rulesDiffer reports whether satchel.yaml, as it is now, has other rules than those installed.
func (h *Hub) rulesDiffer(v *view) bool {
	file, broken := h.latestRules()
	return broken || v.state.Rules != file.Digest()
}

// RulesChanged reports whether satchel.yaml has been edited since Setup.
func (h *Hub) RulesChanged(ctx context.Context) (changed bool, err error) {
	err = h.read(ctx, func(v *view) error {
		changed = h.rulesDiffer(v)
		return nil
	})
	return changed, err
}
