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
	path string
	warn func(error)

	mutex sync.Mutex
	// latest is the last content that could be read.
	latest *rules.File
	// broken is set if a later content could not be read.
	broken bool
	// modified and size are those of the file when it was last read.
	modified time.Time
	size     int64
}

// current returns satchel.yaml as it is now. If the file is broken, it returns the last good content.
func (f *rulesFile) current() (file *rules.File, broken bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	info, err := os.Stat(f.path)
	if err != nil || info.ModTime().Equal(f.modified) && info.Size() == f.size {
		return f.latest, f.broken
	}
	f.modified = info.ModTime()
	f.size = info.Size()
	file, err = rules.Load(f.path)
	f.broken = err != nil
	if f.broken {
		f.warn(fmt.Errorf("%w\n`url` stays as it was", err))
	} else {
		f.latest = file
	}
	return f.latest, f.broken
}

// differsFromInstalled reports whether satchel.yaml, as it is now, has other rules than those installed.
func (f *rulesFile) differsFromInstalled(v *view) bool {
	file, broken := f.current()
	return broken || v.state.Rules != file.Digest()
}

// RulesChanged reports whether satchel.yaml has been edited since Setup.
func (h *Hub) RulesChanged(ctx context.Context) (changed bool, err error) {
	err = h.store.read(ctx, func(v *view) error {
		changed = h.rulesFile.differsFromInstalled(v)
		return nil
	})
	return changed, err
}

// urls returns the hub's addresses, as satchel.yaml has them now.
func (f *rulesFile) urls() []string {
	file, _ := f.current()
	return file.URLs
}
