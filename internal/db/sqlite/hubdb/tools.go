package hubdb

// Lift implements engine.Lifter.
func (tx *transaction) Lift() error {
	if err := tx.writable(); err != nil {
		return err
	}
	return tx.dropAll("trigger", triggerPrefix+"*")
}
