package engine

import (
	"github.com/warrenmq/warren/broker/internal/access"
	"github.com/warrenmq/warren/broker/internal/store"
)

// admitMonitor gives the node's own monitor a virtual host to itself. That is in
// no list and has no name, like its user, and goes when the session does.
func (s *Session) admitMonitor() {
	s.vhost = &vhost{queues: map[string]*liveQueue{}}
	s.allowEverything()
}

func (s *Session) allowEverything() {
	everything := map[store.Grantee]store.Permission{s.grantee(): {Configure: ".*", Write: ".*", Read: ".*"}}
	rights := access.Of(&store.Catalog{Permissions: everything}, s.grantee())
	rights.Impersonator = true
	s.status.rights.Store(rights)
}
