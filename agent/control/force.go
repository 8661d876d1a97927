package control

// The routes of an operator's last resorts. Each answers GET with a plan, and
// carries the plan out when it is sent back in a POST.
const (
	// ForceRoute has a ForcePlan, and answers the POST with a Failover. The GET may
	// name a node in the query's "node". The default is the one with the best log.
	ForceRoute = "/api/warren/force"
	// ResetRoute has a ResetPlan, and answers the POST with a Reset. It concerns
	// only the node that is asked.
	ResetRoute = "/api/warren/reset"
)

// ForcePlan is what forcing a node to become active would do.
type ForcePlan struct {
	Node string `json:"node"`
	// Revive is set if the node would start a new generation of the cluster alone.
	Revive bool `json:"revive"`
	// Record is the serial of the record that the plan was made from.
	Record uint64 `json:"record"`
	// Loss says in whole sentences what may be lost.
	Loss string `json:"loss"`
	// Logs are those of the nodes in touch, the best first. BestLog names that one.
	Logs    []LogEnd `json:"logs"`
	BestLog string   `json:"best_log"`
	// MustBeOff are the silent nodes that may still be serving, for all that Node can tell.
	MustBeOff []string `json:"must_be_off"`
}

// LogEnd is the last block of a node's copy, and the epoch that wrote it.
type LogEnd struct {
	Node  string `json:"node"`
	Epoch uint64 `json:"epoch"`
	Block uint64 `json:"block"`
}

// ResetPlan says which generation a node would leave its own for. Generation
// is 0 for a node that is forgotten or alone.
type ResetPlan struct {
	Node       string `json:"node"`
	Generation uint64 `json:"generation"`
	RevivedOn  string `json:"revived_on"`
}

// Reset is a node that has become blank.
type Reset struct {
	Node string `json:"node"`
	// SetAside is the directory that now holds its copy of the volume.
	SetAside string `json:"set_aside"`
}
