package broker

import (
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/store"
)

// Accounts are the users of one node's copy, as far as it has been replayed. They
// need no active and no commit, and can still be read once the broker is closed.
type Accounts store.Accounts

// Accounts is nil until the replay has reached the last commit that the node knows of.
func (b *Broker) Accounts() *Accounts { return (*Accounts)(b.replay.Accounts()) }

// Find returns the zero Account for a user who does not exist.
func (a *Accounts) Find(name string) admin.Account {
	user, permissions := (*store.Accounts)(a).Find(name)
	account := admin.Account{
		User:        admin.User{Name: user.Name, Tags: user.Tags, Password: admin.Password{Hash: user.PasswordHash, Algorithm: user.HashingAlgorithm}},
		Permissions: map[string]admin.Permission{},
	}
	for vhost, p := range permissions {
		account.Permissions[vhost] = admin.Permission{User: name, Vhost: vhost, Configure: p.Configure, Write: p.Write, Read: p.Read}
	}
	return account
}
