package admin

import "context"

// Mirroring is the operations on the cluster's mode and on mirrored queues. Each
// returns as those of [Broker] do, once the wish is committed. The work goes on by
// itself, and Mode and Queue show how far it has come.
//
// Other packages implement it too, so it is complete: a later operation will come in another interface.
type Mirroring interface {
	Mode(ctx context.Context) (ModeState, error)
	// SetMode lists the queues that will end with fewer copies than they have. A dry run does nothing else.
	SetMode(ctx context.Context, mode Mode, dryRun bool) ([]FewerCopies, error)

	Queue(ctx context.Context, vhost, name string) (Queue, error)
	// MoveQueue makes a node a queue's master, once it is in sync. With force it does
	// so at once, whatever that node lacks, and is refused while another is master.
	MoveQueue(ctx context.Context, vhost, name, node string, force bool) error
	// Rebalance evens out the masters by moving queues of one virtual host, or of any for "".
	Rebalance(ctx context.Context, vhost string, dryRun bool) ([]Move, error)
	// SyncQueue starts the copies of the mirrors that wait. CancelSyncQueue makes those that copy wait.
	SyncQueue(ctx context.Context, vhost, name string) error
	CancelSyncQueue(ctx context.Context, vhost, name string) error
}

// Mode says whether one node serves clients, or all.
type Mode string

// The modes.
const (
	ActivePassive Mode = "active-passive"
	ActiveActive  Mode = "active-active"
)

// ModeState is the mode, and how far the queues have followed it and their policies.
type ModeState struct {
	Mode Mode `json:"mode"`
	// Mirrored counts the queues that have volumes of their own, and Masters those that each node serves.
	Mirrored int            `json:"mirrored"`
	Masters  map[string]int `json:"masters"`
	// Moving queues have yet to reach their volume or their master. Unsynchronised
	// ones have, and have a mirror that is not in sync. Those that are Down have no master.
	Moving         int `json:"moving"`
	Unsynchronised int `json:"unsynchronised"`
	Down           int `json:"down"`
	// Ailing has a sentence each about the first few of those that are down.
	Ailing []string `json:"ailing,omitempty"`
}

// FewerCopies is a queue that a change of mode leaves on fewer disks.
type FewerCopies struct {
	Vhost  string `json:"vhost"`
	Queue  string `json:"queue"`
	Policy string `json:"policy"`
	Now    int    `json:"now"`
	Then   int    `json:"then"`
}

// Move is a change of master.
type Move struct {
	Vhost string `json:"vhost"`
	Queue string `json:"queue"`
	From  string `json:"from"`
	To    string `json:"to"`
}

// Sync is how far a mirror's copy has come.
type Sync struct {
	DoneBytes      int64 `json:"done_bytes"`
	TotalBytes     int64 `json:"total_bytes"`
	BytesPerSecond int64 `json:"bytes_per_second"`
}
