package admin

import "time"

// BackupOptions are an operator's choices.
type BackupOptions struct {
	// SkipDown goes on without the messages of mirrored queues that have no master.
	SkipDown bool
}

// SkippedQueue is in a backup with its bindings, and without its messages.
type SkippedQueue struct {
	Vhost string `json:"vhost"`
	Queue string `json:"queue"`
}

// Backup says what a backup file holds.
type Backup struct {
	Taken time.Time `json:"taken"`
	// Node took it, with that Release of Warren, as of that Block of the home volume.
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
	// Messages counts a message once for each queue that it is in, and includes dead letters on their way.
	Messages uint64 `json:"messages"`

	// TransientQueues, those that are not durable or are exclusive, are left out with their TransientMessages.
	TransientQueues   int    `json:"transient_queues"`
	TransientMessages uint64 `json:"transient_messages"`
	// Skipped are the queues that had no master.
	Skipped []SkippedQueue `json:"skipped_queues,omitempty"`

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
	// SetAside counts those that are from what a forced takeover or a reset has displaced.
	SetAside uint64 `json:"set_aside"`
	Missing
	// Warnings say what else could not be read.
	Warnings []string `json:"warnings,omitempty"`
}
