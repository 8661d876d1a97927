package admin

// PolicyChange is a policy that might be saved, or with Clear set, the Vhost and Name of one that might be cleared.
type PolicyChange struct {
	Policy
	Operator bool `json:"operator"`
	Clear    bool `json:"clear"`
}

// PolicyPreview is what a PolicyChange would do. Its lists are sorted.
type PolicyPreview struct {
	// Queues and Exchanges would get another policy, or other settings from the same one.
	Queues    []PolicyEffect `json:"queues"`
	Exchanges []PolicyEffect `json:"exchanges"`
	// Moves is empty unless the cluster is active-active.
	Moves []Relocation `json:"moves"`
}

// PolicyEffect is a queue or an exchange whose policy, or for an operator's change whose operator policy, goes From one To another. Empty is none.
type PolicyEffect struct {
	Name string `json:"name"`
	From string `json:"from"`
	To   string `json:"to"`
	// Definition is the effective one that it would have.
	Definition Table `json:"definition"`
}

// Relocation is a queue that would change its volume, its master or its copies.
// Where the policy leaves a choice of nodes, To goes by the load as it is now.
type Relocation struct {
	Queue string    `json:"queue"`
	From  Placement `json:"from"`
	To    Placement `json:"to"`
}

// Placement is where a queue is.
type Placement struct {
	// Mirrored is set if it has a volume of its own.
	Mirrored bool   `json:"mirrored"`
	Master   string `json:"master"`
	// Nodes hold a copy or wait for one, and include the master.
	Nodes []string `json:"nodes"`
}
