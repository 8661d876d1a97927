package control

import "time"

// The routes that steer the service.
const (
	// MaintenanceRoute takes a PUT of a Switch, and answers with an Ordered.
	MaintenanceRoute = "/api/warren/maintenance"
	// StandbyRoute does the same for a Switch that names a node.
	StandbyRoute = "/api/warren/standby"
	// CleanupRoute takes a POST of a CleanupRequest, and answers with a Cleanup.
	CleanupRoute = "/api/warren/cleanup"
	// HistoryRoute answers GET with a History.
	HistoryRoute = "/api/warren/history"
	// StopCheckRoute answers GET with a StopCheck about the node in the parameter "node", or else this one.
	StopCheckRoute = "/api/warren/stop-check"
)

// Switch turns maintenance, or a node's standby, on or off.
type Switch struct {
	On   bool   `json:"on"`
	Node string `json:"node,omitempty"`
}

// Ordered is a Switch that a majority has stored.
type Ordered struct {
	Switch
	// Active is the node that serves now, or empty when none does.
	Active string `json:"active"`
	// Note is a sentence about what follows from the order, or empty.
	Note string `json:"note"`
}

// CleanupRequest clears one node's fail count or, if Node is empty, every node's.
type CleanupRequest struct {
	Node string `json:"node"`
}

// Cleanup names the nodes whose fail counts are 0 now, and those that did not answer.
type Cleanup struct {
	Nodes  []string `json:"nodes"`
	Missed []string `json:"missed"`
}

// StopCheck says whether the rest of the cluster would carry on if a node stopped now.
type StopCheck struct {
	Node string `json:"node"`
	Safe bool   `json:"safe"`
	// Hazards has a sentence for each reason why not.
	Hazards []string `json:"hazards"`
}

// Placement is the part of a NodeStatus that says how good a place for the service a node is.
type Placement struct {
	Standby  bool `json:"standby"`
	Priority int  `json:"priority"`
	// Failures is nil while the node's fail count is 0.
	Failures *Failures `json:"failures"`
}

// Failures is a node's fail count.
type Failures struct {
	Count int `json:"count"`
	// Barred is set from the threshold on. The node then serves only if no other can.
	Barred bool `json:"barred"`
	// Last is the latest failure, and At is its time by that node's clock.
	Last string    `json:"last"`
	At   time.Time `json:"at"`
}

// History lists the latest takeovers, the oldest first.
type History struct {
	Takeovers []Takeover `json:"takeovers"`
	// Missed are the nodes that did not answer, and may know of more.
	Missed []string `json:"missed"`
}

// Takeover is the start of one epoch.
type Takeover struct {
	Generation uint64 `json:"generation"`
	Epoch      uint64 `json:"epoch"`
	// At is when To began to serve, or gave up, by its own clock.
	At time.Time `json:"at"`
	// From is empty for a cluster's first active.
	From   string `json:"from"`
	To     string `json:"to"`
	Reason string `json:"reason"`
	// Seconds is how long To saw no node serve, until At.
	Seconds float64 `json:"seconds"`
	// AtLeast is set if no node served when To started, so that the outage was longer.
	AtLeast bool `json:"at_least"`
	// Failure is why To did not get as far as serving, or empty.
	Failure string `json:"failure"`
}
