package admin

import "github.com/warrenmq/warren/broker/internal/password"

// Account is what it takes to judge a user's login and requests. The zero Account is nobody's.
type Account struct {
	User
	// Permissions are by virtual host.
	Permissions map[string]Permission `json:"permissions"`
}

// Matches reports whether the hash was made from plain. A blank password matches nothing.
func (p Password) Matches(plain string) bool { return password.Matches(p.Algorithm, p.Hash, plain) }
