package gossip

import "github.com/warrenmq/warren/agent/control"

// Custody is the part of a Report about managed resources and fencing.
type Custody struct {
	// Resources are those that the node manages, in order.
	Resources []control.ResourceStatus `json:"resources,omitempty"`
	// Stuck says what has failed to stop. The node then asks to be fenced.
	Stuck string `json:"stuck,omitempty"`
	// Fencing names the nodes whose power it is switching now.
	Fencing []string `json:"fencing,omitempty"`
	// Unfenced names the nodes that it waits for, and Blocked says what an operator must do about them.
	Unfenced []string `json:"unfenced,omitempty"`
	Blocked  []string `json:"blocked,omitempty"`
	// Troubles are what the last check of its fence devices found.
	Troubles []string `json:"troubles,omitempty"`
}
