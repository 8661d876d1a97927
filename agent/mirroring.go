package agent

import "github.com/warrenmq/warren/agent/internal/api"

// apiService is what the routes of the broker and of its mirrored queues work on.
func (a *agent) apiService() (api.Service, error) {
	s, err := a.activeBroker()
	if err != nil {
		return nil, err
	}
	if a.onSharedDisk() {
		return unmirrored{s.service}, nil
	}
	return s.service, nil
}
