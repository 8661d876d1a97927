package protocol

// SetCopies says how many nodes may hold a copy from now on, this one included.
func (m *Machine) SetCopies(count int) {
	if count == m.options.Copies {
		return
	}
	m.options.Copies = count
	if q := m.repair.inquiry; q != nil {
		clear(q.denied) // a node that has left must not answer for one that has not
	}
}
