package admin

import "github.com/warrenmq/warren/broker/internal/password"

// Table is arguments, client properties or a policy's definition, with values as in JSON.
type Table = map[string]any

// Vhost is a virtual host.
type Vhost struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Tags        []string `json:"tags"`
	// DefaultQueueType is "classic", "quorum", or empty for classic.
	DefaultQueueType string `json:"default_queue_type,omitempty"`
}

// User is someone who may log in.
type User struct {
	Name string `json:"name"`
	Password
	Tags []string `json:"tags"`
}

// Password is a salted hash in RabbitMQ's format.
type Password struct {
	Hash []byte `json:"password_hash"`
	// Algorithm is rabbit_password_hashing_sha256 (also if empty), _sha512 or _md5.
	Algorithm string `json:"hashing_algorithm"`
}

// HashPassword hashes a password with SHA-256 and a fresh salt.
func HashPassword(plain string) Password {
	return Password{Hash: password.Hash(plain), Algorithm: password.SHA256}
}

// Permission lets a user into a virtual host. Its patterns match the names of
// queues and exchanges; an empty one matches none.
type Permission struct {
	User      string `json:"user"`
	Vhost     string `json:"vhost"`
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

// TopicPermission limits the routing keys with which a user may publish to a
// topic exchange (Write) and bind to it (Read). In its patterns, {username} and
// {vhost} stand for those names.
type TopicPermission struct {
	User     string `json:"user"`
	Vhost    string `json:"vhost"`
	Exchange string `json:"exchange"`
	Write    string `json:"write"`
	Read     string `json:"read"`
}

// Policy is a policy or an operator policy.
type Policy struct {
	Vhost   string `json:"vhost"`
	Name    string `json:"name"`
	Pattern string `json:"pattern"`
	// ApplyTo is all, exchanges, queues, classic_queues, quorum_queues or streams.
	// Empty means all, or queues for an operator policy.
	ApplyTo    string `json:"apply-to"`
	Definition Table  `json:"definition"`
	Priority   int    `json:"priority"`
}

// Account is what it takes to judge a user's login and requests. The zero Account is nobody's.
type Account struct {
	User
	// Permissions are by virtual host.
	Permissions map[string]Permission `json:"permissions"`
}

// Matches reports whether the hash was made from plain. A blank password matches nothing.
func (p Password) Matches(plain string) bool { return password.Matches(p.Algorithm, p.Hash, plain) }
