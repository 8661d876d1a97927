package admin

import (
	"cmp"

	"github.com/warrenmq/warren/broker/internal/password"
	"github.com/warrenmq/warren/broker/internal/pattern"
)

// Account is what it takes to judge a user's login and requests. The zero Account is nobody's.
type Account struct {
	User
	// Permissions are by virtual host.
	Permissions map[string]Permission `json:"permissions"`
}

// Matches reports whether the hash was made from plain. A blank password matches nothing.
func (p Password) Matches(plain string) bool { return password.Matches(p.Algorithm, p.Hash, plain) }

// Action is one of a Permission's three patterns.
type Action string

// The actions.
const (
	Configure Action = "configure"
	Write     Action = "write"
	Read      Action = "read"
)

// Allows reports whether the action's pattern matches a queue or exchange. One that takes too long does not.
func (p Permission) Allows(action Action, name string) bool {
	source := map[Action]string{Configure: p.Configure, Write: p.Write, Read: p.Read}[action]
	compiled, err := pattern.Compile(cmp.Or(source, "^$"))
	if err != nil {
		return false
	}
	matched, _ := compiled.Match(cmp.Or(name, "amq.default"))
	return matched
}
