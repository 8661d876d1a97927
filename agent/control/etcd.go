package control

// ExternalEtcd is an etcd cluster that Warren does not run.
type ExternalEtcd struct {
	Endpoints []string `json:"endpoints"`
	Prefix    string   `json:"prefix"`
	// Answers says whether it answered the last request of the node that was asked.
	Answers bool `json:"answers"`
}
