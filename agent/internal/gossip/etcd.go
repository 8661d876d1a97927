package gossip

// EtcdCare is the part of a Report about the etcd that a node uses.
type EtcdCare struct {
	// EtcdTrouble says why the external etcd does not answer the node.
	EtcdTrouble string `json:"etcd_trouble,omitempty"`
	// Defragment is empty unless the node's own member needs that.
	Defragment Defragment `json:"defragment,omitempty"`
}

// Defragment is a member's place in the queue for defragmenting.
type Defragment string

const (
	AwaitsDefragment Defragment = "waiting"
	Defragmenting    Defragment = "running"
)

// EndpointsKey is the shared setting that names the external etcd.
const EndpointsKey = "etcd.endpoints"

// SameEtcd reports whether two nodes go by one charter, and look for it in the same place.
func (r Report) SameEtcd(other Report) bool {
	return r.Charter.Etcd() == other.Charter.Etcd() && r.Settings[EndpointsKey] == other.Settings[EndpointsKey]
}

// EtcdData says why a node's etcd member has no data that it can use.
type EtcdData string

const (
	EtcdDataKept EtcdData = ""
	// EtcdDataLost is a member that may have had a vote.
	EtcdDataLost EtcdData = "lost"
	// EtcdDataNotYet is a newcomer, which has had none.
	EtcdDataNotYet EtcdData = "not yet"
)
