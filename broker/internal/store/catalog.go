package store

import "maps"

// Catalog is the definitions that no client changes. Its values are replaced,
// never changed in place.
type Catalog struct {
	Vhosts           map[string]Vhost
	Users            map[string]User
	Permissions      map[Grantee]Permission
	TopicPermissions map[Grantee]map[string]TopicPermission // by exchange
	Policies         map[PolicyName]Policy
	Parameters       map[ParameterName]string   // in JSON
	Creators         map[ParameterName]string   // of the parameters that a user has set, and that act as that user
	Limits           map[Grantee]map[string]int // of a virtual host or of a user, by name
	Mirrored         map[QueueID]Mirrored
	// Forced has the last forced epoch of each volume that has had one, and outlasts the volume.
	Forced       map[VolumeID]uint64
	ActiveActive bool
}

// Vhost is a virtual host.
type Vhost struct {
	Name, Description, DefaultQueueType string
	Tags                                []string
}

// User is someone who may log in.
type User struct {
	Name             string
	PasswordHash     []byte
	HashingAlgorithm string
	Tags             []string
}

// Grantee is a user in a virtual host.
type Grantee struct{ Vhost, User string }

// Permission is the patterns of the names that a grantee may use.
type Permission struct{ Configure, Write, Read string }

// TopicPermission is the patterns of the routing keys that a grantee may use on one exchange.
type TopicPermission struct{ Write, Read string }

// PolicyName identifies a policy or an operator policy.
type PolicyName struct {
	Vhost, Name string
	Operator    bool
}

// Policy gives a definition to the queues and exchanges whose names match.
type Policy struct {
	PolicyName
	Pattern, ApplyTo string
	Priority         int64
	Definition       Arguments
}

func newCatalog() Catalog {
	return Catalog{
		Vhosts:           map[string]Vhost{},
		Users:            map[string]User{},
		Permissions:      map[Grantee]Permission{},
		TopicPermissions: map[Grantee]map[string]TopicPermission{},
		Policies:         map[PolicyName]Policy{},
		Parameters:       map[ParameterName]string{},
		Creators:         map[ParameterName]string{},
		Limits:           map[Grantee]map[string]int{},
		Mirrored:         map[QueueID]Mirrored{},
		Forced:           map[VolumeID]uint64{},
	}
}

// Fork returns a copy that can run ahead of the commit.
func (c *Catalog) Fork() *Catalog {
	return &Catalog{
		Vhosts:           maps.Clone(c.Vhosts),
		Users:            maps.Clone(c.Users),
		Permissions:      maps.Clone(c.Permissions),
		TopicPermissions: maps.Clone(c.TopicPermissions),
		Policies:         maps.Clone(c.Policies),
		Parameters:       maps.Clone(c.Parameters),
		Creators:         maps.Clone(c.Creators),
		Limits:           maps.Clone(c.Limits),
		Mirrored:         maps.Clone(c.Mirrored),
		Forced:           maps.Clone(c.Forced),
		ActiveActive:     c.ActiveActive,
	}
}

// ApplyAhead applies to a fork the entries that were just built for it.
func (c *Catalog) ApplyAhead(built []byte) {
	for entries := (scanner{rest: built}); entries.more(); {
		k, fields := entries.entry()
		c.apply(k, &fields)
	}
}

// apply reports whether the kind is one of the catalog's.
func (c *Catalog) apply(k kind, fields *scanner) bool {
	switch k {
	case kindVhost:
		vhost := fields.vhost()
		c.Vhosts[vhost.Name] = vhost
	case kindDeleteVhost:
		c.deleteVhost(fields.text())
	case kindUser:
		user := fields.user()
		c.Users[user.Name] = user
	case kindDeleteUser:
		name := fields.text()
		delete(c.Users, name)
		c.revoke(func(g Grantee) bool { return g.User == name })
	case kindPermission:
		grantee := fields.grantee()
		c.Permissions[grantee] = fields.permission()
	case kindDeletePermission:
		delete(c.Permissions, fields.grantee())
	case kindTopicPermissions:
		grantee := fields.grantee()
		if c.TopicPermissions[grantee] = fields.topicPermissions(); len(c.TopicPermissions[grantee]) == 0 {
			delete(c.TopicPermissions, grantee)
		}
	case kindPolicy:
		policy := fields.policy()
		c.Policies[policy.PolicyName] = policy
	case kindDeletePolicy:
		delete(c.Policies, fields.policyName())
	case kindParameter:
		c.applyParameter(fields)
	case kindLimits:
		c.applyLimits(fields)
	case kindMirrored:
		mirrored := fields.mirrored()
		c.Mirrored[mirrored.Queue] = mirrored
		c.noteForcing(mirrored.Volume, mirrored.Record.ForcedAt)
	case kindForced:
		c.noteForcing(VolumeID(fields.number()), fields.number())
	case kindUnmirrored:
		delete(c.Mirrored, fields.queueID())
	case kindMode:
		c.ActiveActive = fields.flag()
	default:
		return false
	}
	return true
}

func (c *Catalog) appendCatalog(buf []byte) []byte {
	buf = appendSorted(buf, c.Vhosts, func(_ string, v Vhost) []byte { return AppendVhost(nil, v) })
	buf = appendSorted(buf, c.Users, func(_ string, u User) []byte { return AppendUser(nil, u) })
	buf = appendSorted(buf, c.Permissions, func(g Grantee, p Permission) []byte { return AppendPermission(nil, g, p) })
	buf = appendSorted(buf, c.TopicPermissions, func(g Grantee, p map[string]TopicPermission) []byte { return AppendTopicPermissions(nil, g, p) })
	buf = appendSorted(buf, c.Parameters, func(p ParameterName, value string) []byte { return AppendParameter(nil, p, value, c.Creators[p]) })
	buf = appendSorted(buf, c.Limits, func(holder Grantee, limits map[string]int) []byte { return AppendLimits(nil, holder, limits) })
	if c.ActiveActive {
		buf = AppendMode(buf, true)
	}
	buf = appendSorted(buf, c.Forced, forcingEntry)
	buf = appendSorted(buf, c.Mirrored, func(_ QueueID, m Mirrored) []byte { return AppendMirrored(nil, m) })
	return appendSorted(buf, c.Policies, func(_ PolicyName, p Policy) []byte { return AppendPolicy(nil, p) })
}

func (c *Catalog) deleteVhost(name string) {
	delete(c.Vhosts, name)
	c.revoke(func(g Grantee) bool { return g.Vhost == name })
	maps.DeleteFunc(c.Policies, func(p PolicyName, _ Policy) bool { return p.Vhost == name })
	maps.DeleteFunc(c.Creators, func(p ParameterName, _ string) bool { return p.Vhost == name })
	maps.DeleteFunc(c.Parameters, func(p ParameterName, _ string) bool { return p.Vhost == name })
}

func (c *Catalog) revoke(gone func(Grantee) bool) {
	maps.DeleteFunc(c.Permissions, func(g Grantee, _ Permission) bool { return gone(g) })
	maps.DeleteFunc(c.TopicPermissions, func(g Grantee, _ map[string]TopicPermission) bool { return gone(g) })
	maps.DeleteFunc(c.Limits, func(g Grantee, _ map[string]int) bool { return gone(g) })
}
