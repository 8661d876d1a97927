package vip

// CheckLinks fails unless each address's interface is up and has a carrier,
// whether or not the Set is acquired.
func (s *Set) CheckLinks() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	return s.table.CheckLinks()
}
