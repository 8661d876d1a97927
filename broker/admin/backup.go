package admin

import "time"

// Backup says what a backup file holds.
type Backup struct {
	Taken time.Time `json:"taken"`
	// Node took it, with that Release of Warren, as of that Block of the volume.
	Node    string `json:"node"`
	Release string `json:"release"`
	Block   uint64 `json:"block"`
	// Bytes is the size of the file.
	Bytes int64 `json:"bytes"`

	Vhosts    int `json:"vhosts"`
	Users     int `json:"users"`
	Policies  int `json:"policies"`
	Exchanges int `json:"exchanges"`
	Queues    int `json:"queues"`
	Bindings  int `json:"bindings"`
	// Messages counts a message once for each queue that it is in.
	Messages uint64 `json:"messages"`

	// TransientQueues, those that are not durable or are exclusive, are left out with their TransientMessages.
	TransientQueues   int    `json:"transient_queues"`
	TransientMessages uint64 `json:"transient_messages"`

	Missing
}

// Missing is the messages that could not be read.
type Missing struct {
	MissingMessages uint64 `json:"missing_messages"`
	// Losses names the first thousand runs of them.
	Losses []Loss `json:"losses,omitempty"`
}

// Exported is the outcome of an export.
type Exported struct {
	Messages uint64 `json:"messages"`
	Queues   int    `json:"queues"`
	// Uncommitted counts those of the Messages that are not known to have been committed.
	Uncommitted uint64 `json:"uncommitted"`
	Missing
	// Warnings say what else could not be read.
	Warnings []string `json:"warnings,omitempty"`
}
