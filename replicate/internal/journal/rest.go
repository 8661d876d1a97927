package journal

// Rest gives up the descriptors and buffers that Store keeps, and leaves it to Tidy
// to remove the spares that are large for the log. It must not run beside Store.
func (j *Journal) Rest() {
	if j.failure != nil {
		return
	}
	j.batch = batch{}
	j.ahead.clear()
	j.spares.rest()
	_ = j.closeTail() // all that it was given is synced
}

// reopenTail ends a rest.
func (j *Journal) reopenTail() (err error) {
	if !j.open || j.tail != nil {
		return nil
	}
	s := j.segments.last()
	if err := j.sealIfTruncated(s); err != nil || !j.open {
		return err
	}
	j.tail, err = j.dir.Open(s.file.name())
	return err
}
