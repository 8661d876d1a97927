package wan

import (
	"net"
	"sync/atomic"
	"time"
)

// watchedStream does two things that the library leaves undone while it is stuck in a write, as
// to a broker with an alarm. It hangs up when a read fails, and it counts each read as a sign of life.
type watchedStream struct {
	net.Conn
	hangUp func()
	// silence is how long a read may take, or 0 for no limit.
	silence atomic.Int64
}

func (s *watchedStream) expectEvery(heartbeat time.Duration) {
	s.silence.Store(int64(heartbeat * 3 / 2))
	s.putOffDeadline()
}

func (s *watchedStream) putOffDeadline() {
	if silence := time.Duration(s.silence.Load()); silence > 0 {
		_ = s.Conn.SetReadDeadline(time.Now().Add(silence)) // which fails only once reads do
	}
}

func (s *watchedStream) Read(p []byte) (int, error) {
	s.putOffDeadline()
	n, err := s.Conn.Read(p)
	if err != nil {
		s.hangUp()
	}
	return n, err
}

// SetReadDeadline ignores the library's.
func (*watchedStream) SetReadDeadline(time.Time) error { return nil }

// Close does not let TLS wait to say goodbye.
func (s *watchedStream) Close() error {
	s.hangUp()
	return nil
}
