package control

import "github.com/warrenmq/warren/agent/config"

// Warren's own routes on the control socket. The others are those of RabbitMQ's
// management API, and carry the types of package admin.
const (
	// StatusRoute answers GET with a Status.
	StatusRoute = "/api/warren/status"
	// FailoverRoute takes a POST of a FailoverRequest and answers with a Failover.
	FailoverRoute = "/api/warren/failover"
	// ReloadRoute answers a POST with a Reload. It concerns only the node that is asked.
	ReloadRoute = "/api/warren/reload"
	// LimitsRoute takes a PUT of Limits and answers with a LimitsSet.
	LimitsRoute = "/api/warren/limits"
)

// FailoverRequest asks for a planned handover.
type FailoverRequest struct {
	// To names the next active. When it is empty, the active chooses.
	To string `json:"to"`
}

// Failover is a finished handover.
type Failover struct {
	From  string `json:"from"`
	To    string `json:"to"`
	Epoch uint64 `json:"epoch"`
}

// Reload is what a node has taken from its files.
type Reload struct {
	Node string `json:"node"`
	// Certificate is nil if none was loaded.
	Certificate *Certificate `json:"certificate"`
	// AwaitingRestart lists the keys that have changed and that only a restart applies.
	AwaitingRestart []string `json:"awaiting_restart"`
}

// Limits move the alarms of every node until it restarts. A nil field changes nothing.
type Limits struct {
	MemoryWatermark *config.Limit `json:"vm_memory_high_watermark,omitempty"`
	DiskFree        *config.Limit `json:"disk_free_limit,omitempty"`
}

// LimitsSet names the nodes that took the Limits, and those that did not answer.
type LimitsSet struct {
	Nodes  []string `json:"nodes"`
	Missed []string `json:"missed"`
}
