package control

import "time"

const (
	// SessionRoute takes a POST of a Login, and answers with an Identity and a browser's cookie. DELETE logs out.
	SessionRoute = "/api/warren/session"
	// NotAuthorised is the Kind of a Refusal for want of a login, a tag or a permission.
	NotAuthorised = "not_authorised"
	// TooManyLogins is the Kind for a source that has had too many wrong passwords.
	TooManyLogins = "too_many_requests"
	// UserAgent is how agentctl calls itself.
	UserAgent = "agentctl"
)

// Login starts a session.
type Login struct {
	Username string `json:"username"`
	Password string `json:"password"`
}

// Identity is also the answer of RabbitMQ's /api/whoami.
type Identity struct {
	Name           string    `json:"name"`
	Tags           []string  `json:"tags"`
	SessionExpires time.Time `json:"session_expires,omitzero"`
}
