package distribute

import (
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// readClock brings the hub's clock up to date. An idle hub stores it only often
// enough that no step is cut short.
func (u *upkeep) readClock() error {
	before := u.state.Clock
	if before == (ledger.Clock{}) {
		last, err := u.ledger.Cycles().ByNumber(u.state.Cycle)
		if err != nil {
			return err
		}
		if last != nil {
			before = before.Read(last.At, u.Retain)
		}
	}
	now := before.Read(u.Now(), u.Retain)
	u.state.Clock = now
	passed := time.Duration(now.Wall-before.Wall) * time.Millisecond
	u.wrote = u.wrote || passed.Abs() > ledger.MaxStep(u.Retain)/2
	if before.Wall != 0 && -passed > ledger.MaxStep(u.Retain) {
		u.Warn(fmt.Errorf("the hub's clock has gone back from %s; nothing expires by such a jump, but check the time",
			time.UnixMilli(before.Wall).UTC().Format(time.RFC3339)))
	}
	return nil
}

// reviewsInRetain is how often in `retain` nodes hear what has expired. More often would
// add to more of their files, and less often to what they keep.
const reviewsInRetain = 16

// reviewExpired works out which of their files the nodes can drop.
func (u *upkeep) reviewExpired() error {
	b, now := &u.state.Bulletin, u.state.Clock.Steady
	if u.state.Horizon <= b.Expired || now-b.Reviewed < u.Retain.Milliseconds()/reviewsInRetain {
		return nil
	}
	backup, err := u.ledger.Memos().LastBackup()
	if err != nil {
		return err
	}
	expired := u.state.Horizon
	if backup != nil {
		expired = min(expired, backup.Cycle)
	}
	if expired > b.Expired {
		b.Expired, b.ExpiredAt = expired, u.state.Cycle+1
	}
	b.Reviewed, u.wrote = now, true
	return nil
}
