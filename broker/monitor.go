package broker

// Alarmed reports whether publishers are being blocked. Like Crowded, it takes no
// lock, so that a monitor can ask a service that hangs.
func (s *Service) Alarmed() bool { return s.engine.Alarm() != nil }

// Crowded reports whether so many sockets are logging in that the next may have to wait.
func (s *Service) Crowded() bool { return s.server.Crowded() }
