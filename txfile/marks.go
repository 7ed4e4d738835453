package txfile

// marks is a set of facts about a change: a bit for each, and three for its Pause.
type marks uint64

const (
	markKeyChosen marks = 1 << iota
	markDeliberate
	markKeyNamed
	markPause
	_
	_
	markEarly
	markGuessed
	// markTriggered is followed by the Table, Op and Depth of the Trigger.
	markTriggered
	markPatched
	// markRelayed says that the row of a Begin ends with an Origin.
	markRelayed
	markUnapplied

	knownMarks = 2*markUnapplied - 1
	pauseMarks = 7 * markPause
)

func markIf(fact bool, mark marks) marks {
	if fact {
		return mark
	}
	return 0
}

func (c *Change) marks() marks {
	return markIf(c.KeyChosen, markKeyChosen) | markIf(c.Deliberate, markDeliberate) |
		markIf(c.KeyNamed, markKeyNamed) | marks(c.Pause)*markPause&pauseMarks |
		markIf(c.Trigger.Early, markEarly) | markIf(c.Trigger.Guessed, markGuessed) |
		markIf(c.Trigger.Table != 0, markTriggered) | markIf(c.Patched, markPatched) | c.Tx.originMarks()
}

// applyMarks sets the fields of a change that the shape's marks stand for.
func (s *shape) applyMarks(c *Change) {
	c.KeyChosen = s.marks&markKeyChosen != 0
	c.KeyNamed = s.marks&markKeyNamed != 0
	c.Deliberate = s.marks&markDeliberate != 0
	c.Patched = s.marks&markPatched != 0
	c.Pause = Pause(s.marks & pauseMarks / markPause)
	c.Trigger = s.trigger
}
