package broker

// Contents describes what the broker holds beyond what a cluster is founded with,
// one kind of thing in each phrase. It is empty for a blank broker.
func (s *Service) Contents() []string { return s.engine.Contents(s.broker.cfg.DefaultUser) }

// Vacate makes a blank broker take nothing more, so that its volume may be thrown
// away. After a refusal nothing has changed. Otherwise the service must be closed.
func (s *Service) Vacate() error { return s.engine.Vacate(s.broker.cfg.DefaultUser) }
