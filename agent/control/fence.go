package control

// The routes that concern fencing.
const (
	// FenceRoute answers GET ?node=NAME with a FencePlan, and takes a POST of that plan, which it answers with a Fenced.
	FenceRoute = "/api/warren/fence"
	// FenceTestRoute answers a POST with a list of FenceCheck from every node. It switches nothing.
	FenceTestRoute = "/api/warren/fence/test"
)

// FencePlan is what fencing a node, or vouching that it is off, would be about.
type FencePlan struct {
	Node string `json:"node"`
	// Confirm asks for no device to be used: the operator has turned the node off. Add &confirm=true to the GET.
	Confirm bool `json:"confirm"`
	// Reboot says that the node is turned on again afterwards.
	Reboot bool `json:"reboot"`
	// Active says that the node serves clients, and HostIsUp that it answers with its peer port closed.
	Active   bool `json:"active"`
	HostIsUp bool `json:"host_is_up"`
	// Etcd and Revision name the node's entry among those that may hold the managed
	// resources. Revision is 0 if it has none. A later entry is not excused by this plan.
	Etcd     string `json:"etcd"`
	Revision int64  `json:"revision"`
}

// Fenced is a node that is known to have been off.
type Fenced struct {
	Node string `json:"node"`
	// By is the node that did it, and Devices are those that confirmed it.
	By      string   `json:"by"`
	Devices []string `json:"devices"`
	// OnAgain says that its power was turned back on. Trouble says why not, if that was wanted.
	OnAgain bool   `json:"on_again"`
	Trouble string `json:"trouble,omitempty"`
}

// FenceCheck is one device, as one node finds it.
type FenceCheck struct {
	From string `json:"from"`
	// Node is the one that the device would fence. Device is empty if Trouble is not about one.
	Node   string `json:"node"`
	Device string `json:"device"`
	// Power is "on", "off" or "unknown".
	Power string `json:"power"`
	// Trouble is empty if the check passed.
	Trouble string `json:"trouble,omitempty"`
}

// ResourceStatus is a managed resource on one node, or with no Node, one that no node in touch runs.
type ResourceStatus struct {
	Name  string        `json:"name"`
	Node  string        `json:"node"`
	State ResourceState `json:"state"`
}

// ResourceState is how far a managed resource has got.
type ResourceState string

const (
	ResourceStopped  ResourceState = "stopped"
	ResourceStarting ResourceState = "starting"
	ResourceStarted  ResourceState = "started"
	ResourceStopping ResourceState = "stopping"
	// ResourceFailed has failed to start, and is yet to be stopped.
	ResourceFailed ResourceState = "failed"
	// ResourceStuck has failed to stop.
	ResourceStuck ResourceState = "stuck"
	// ResourceUnknown may be running on a node that is not heard.
	ResourceUnknown ResourceState = "unknown"
)
