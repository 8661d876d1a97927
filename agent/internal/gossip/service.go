package gossip

import "github.com/warrenmq/warren/agent/control"

// Service is the part of a Report that bears on where the service should run.
type Service struct {
	Orders   Orders `json:"orders,omitempty"`
	Priority int    `json:"priority,omitempty"`
	// Failures is nil while the node's fail count is 0.
	Failures *control.Failures `json:"failures,omitempty"`
	// LinkTrouble says why the node could not hold the floating addresses.
	LinkTrouble string `json:"link_trouble,omitempty"`
	// Unreached is set while none of its ping targets answers.
	Unreached bool `json:"unreached,omitempty"`
	// Unheeded is a warning of a monitor's failure that nothing may be done about.
	Unheeded string `json:"unheeded,omitempty"`
	// Resigned is why the node gave up the epoch in its Record, if it led that.
	Resigned string `json:"resigned,omitempty"`
}

// Barred reports whether the node has failed so often that it serves only if no other can.
func (s Service) Barred() bool { return s.Failures != nil && s.Failures.Barred }
