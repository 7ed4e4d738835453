package main

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
)

// transferBar shows the progress of comms, once that has lasted a moment.
type transferBar struct {
	terminal *os.File
	began    time.Time
	bar      *progressbar.ProgressBar
}

func (b *transferBar) show(done, total int64) {
	if b.began.IsZero() {
		b.began = time.Now()
	}
	if time.Since(b.began) < 500*time.Millisecond || total <= 0 {
		return
	}
	// The total can grow, so the bar is kept one byte from finishing.
	if b.bar == nil {
		b.bar = progressbar.NewOptions64(total+1,
			progressbar.OptionSetWriter(b.terminal),
			progressbar.OptionShowBytes(true),
			progressbar.OptionShowCount(),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetWidth(20))
	} else if b.bar.GetMax64() != total+1 {
		b.bar.ChangeMax64(total + 1)
	}
	_ = b.bar.Set64(done) // a terminal that has gone must not stop the transfer
}

func (b *transferBar) clear() {
	if b.bar != nil {
		_ = b.bar.Clear() // as in show
	}
	b.bar = nil
	b.began = time.Time{}
}
