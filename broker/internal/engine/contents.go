package engine

// Contents describes all that is there beyond what a cluster is founded with.
func (e *Engine) Contents(defaultUser string) []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.contents(defaultUser)
}
