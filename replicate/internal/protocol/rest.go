package protocol

import "time"

// Resting reports whether the machine needs no Tick until its next event, or until
// its scrub is due. It then sends nothing, so it does not notice a silent member
// before something waits for that member.
func (m *Machine) Resting() bool {
	return m.options.MayRest && m.scrub.resting() && len(m.repair.damaged) == 0 && (m.primary == nil || m.primary.resting())
}

// Rested takes the place of the ticks that were left out while the machine was
// Resting, and comes before its next event. No peer is blamed for that time.
func (m *Machine) Rested(elapsed time.Duration) {
	m.now += elapsed
	if m.primary != nil {
		m.primary.resetPeerTimers()
	}
}

func (p *primary) resetPeerTimers() {
	now := p.m.now
	for _, c := range p.peers {
		c.heardAt, c.pace = now, pace{progressAt: now, promptAt: now, prompt: true}
	}
}

// UntilScrub is how long a rest may last. It reports false if there is no limit.
func (m *Machine) UntilScrub() (time.Duration, bool) {
	return m.scrub.dueAt - m.now, m.options.ScrubInterval > 0 && m.scrub.remaining == nil
}

// ReleaseBuffers gives up the buffers that a busy machine reuses. It must follow a Take.
func (m *Machine) ReleaseBuffers() {
	m.out = Output{}
	if p := m.primary; p != nil && len(p.tail) == 0 {
		p.tail = nil
	}
}

func (s *scrub) resting() bool {
	if s.remaining != nil {
		return s.loading
	}
	return s.m.options.ScrubInterval <= 0 || s.m.now < s.dueAt
}

// resting wants each linked copy in the set, since time alone lets an outsider in.
func (p *primary) resting() bool {
	log := &p.m.log
	if !p.m.options.MayRest || p.takeover != nil || p.swap != nil || log.committed < log.End || p.answered < p.wanted {
		return false
	}
	for _, c := range p.peers {
		if !p.record.InSync.Has(c.member) || p.troubleWith(c.member) != fit || c.acked < log.End || c.told < log.End {
			return false
		}
	}
	return true
}
