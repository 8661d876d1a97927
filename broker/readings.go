package broker

import "github.com/warrenmq/warren/broker/admin"

// Readings are for metrics. They can be had in any role, and wait only for locks.
func (b *Broker) Readings(withQueues bool) (readings admin.Readings) {
	b.mu.Lock()
	s, ended := b.service, b.ended
	b.mu.Unlock()
	if s != nil {
		readings = s.engine.Readings(withQueues)
		readings.MaxConnections, readings.Links = s.server.MaxConnections(), s.links.Status()
		if store := s.dedup.Load(); store != nil {
			readings.Dedup = store.Reading()
		}
	}
	readings.AddEnded(ended)
	return readings
}

// ClusterName is that parameter or, until it is set, a name made from the cluster's id.
func (s *Service) ClusterName() string { return s.server.ClusterName() }

// Alarmed reports whether publishers are being blocked. Like Crowded, it takes no
// lock, so that a monitor can ask a service that hangs.
func (s *Service) Alarmed() bool { return s.engine.Alarm() != nil }

// Crowded reports whether so many sockets are logging in that the next may have to wait.
func (s *Service) Crowded() bool { return s.server.Crowded() }
