package control

import "time"

const (
	// AuditRoute answers GET with an Audit. Its query may name a "user", and how many entries to keep as "last".
	AuditRoute = "/api/warren/audit"
	// ActionLogin is the Action of a login that was refused. Its User is UnknownUser if the node knows of no such user.
	ActionLogin = "log in"
	UnknownUser = "(unknown)"
)

// Audit lists the latest entries, the oldest first.
type Audit struct {
	Entries []AuditEntry `json:"entries"`
	// Missed are the nodes that did not answer, and may know of more.
	Missed []string `json:"missed"`
}

// AuditEntry is one thing that someone did, or tried.
type AuditEntry struct {
	// At is by the clock of Node, which is the one that was asked.
	At   time.Time `json:"at"`
	Node string    `json:"node"`
	// User is the broker's if there is a Source, and else the system's, on the control socket.
	User   string `json:"user"`
	Source string `json:"source"`
	Via    Via    `json:"via"`

	Action  string            `json:"action"`
	Details map[string]string `json:"details,omitempty"`
	Outcome Outcome           `json:"outcome"`
	// Repeats counts the like refusals that followed within a minute.
	Repeats int `json:"repeats,omitempty"`
}

// Via is the way by which a request came. On the network, the client has a say in it.
type Via string

// The ways.
const (
	ViaCommandLine Via = "agentctl"
	ViaPage        Via = "page"
	ViaHTTP        Via = "http"
	ViaAMQP        Via = "amqp"
	ViaBoot        Via = "boot"
)

// Outcome is how a request ended.
type Outcome string

const (
	OutcomeDone Outcome = "done"
	// OutcomeRefused is for want of a login, a tag or a permission.
	OutcomeRefused Outcome = "refused"
	// OutcomeFailed was answered with an error.
	OutcomeFailed Outcome = "failed"
	// OutcomeUnknown is still running, or was cut short, and may have taken effect.
	OutcomeUnknown Outcome = "unknown"
)
