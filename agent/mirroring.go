package agent

import "github.com/warrenmq/warren/agent/internal/api"

// operatorsService is what the routes of the broker and of its mirrored queues work on.
func (a *agent) operatorsService() (api.Service, error) {
	s, err := a.activeService()
	if err != nil {
		return nil, err
	}
	if a.onSharedDisk() {
		return unmirrored{s.service}, nil
	}
	return s.service, nil
}
