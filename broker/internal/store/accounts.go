package store

import "sync"

// Accounts is a store's users and permissions, for other goroutines. It follows
// the entries as they are applied, and outlasts the store.
type Accounts struct {
	mu      sync.RWMutex
	catalog *Catalog
}

// Accounts returns the store's one Accounts, which the first call makes.
func (s *Store) Accounts() *Accounts {
	if s.accounts == nil {
		s.accounts = &Accounts{catalog: s.Fork()}
	}
	return s.accounts
}

func (a *Accounts) follow(k kind, fields scanner) {
	if a == nil {
		return
	}
	switch k {
	case kindVhost, kindDeleteVhost, kindUser, kindDeleteUser, kindPermission, kindDeletePermission:
		a.mu.Lock()
		defer a.mu.Unlock()
		a.catalog.apply(k, &fields)
	}
}

// Find returns a user, who is zero if there is none, and their permissions by virtual host.
func (a *Accounts) Find(name string) (User, map[string]Permission) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	permissions := map[string]Permission{}
	for vhost := range a.catalog.Vhosts {
		if permission, granted := a.catalog.Permissions[Grantee{Vhost: vhost, User: name}]; granted {
			permissions[vhost] = permission
		}
	}
	return a.catalog.Users[name], permissions
}
