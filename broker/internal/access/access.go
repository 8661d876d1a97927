// Package access decides what one connection may do, by its user's permissions.
package access

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warrenmq/warren/broker/internal/pattern"
	"github.com/warrenmq/warren/broker/internal/store"
)

const (
	// maxRemembered limits the verdicts that a connection keeps for each pattern.
	maxRemembered = 1024
	// maxRememberedBytes is the longest name. A key in CC may be as long as a frame.
	maxRememberedBytes = 255
)

// Action is one of a permission's three patterns.
type Action uint8

// The actions.
const (
	Configure Action = iota
	Write
	Read
	actions
)

func (a Action) String() string { return [...]string{"configure", "write", "read"}[a] }

// Rights is a user's permissions in a virtual host at one moment. It is cheap
// to make, since it compiles each pattern at its first use. It remembers its
// verdicts, and so is for one goroutine.
type Rights struct {
	// Impersonator may publish with any user_id.
	Impersonator bool
	// Administrator has that tag.
	Administrator bool

	grantee    store.Grantee
	names      [actions]Rule
	topics     map[string]store.TopicPermission
	topicRules map[string]*[actions]Rule
}

// Of returns a grantee's rights, which are none if the catalog has no permission for them.
func Of(catalog *store.Catalog, g store.Grantee) *Rights {
	p := catalog.Permissions[g]
	return &Rights{
		Impersonator:  slices.Contains(catalog.Users[g.User].Tags, "impersonator"),
		Administrator: slices.Contains(catalog.Users[g.User].Tags, "administrator"),
		grantee:       g,
		names:         [actions]Rule{Configure: {source: p.Configure}, Write: {source: p.Write}, Read: {source: p.Read}},
		topics:        catalog.TopicPermissions[g],
		topicRules:    map[string]*[actions]Rule{},
	}
}

// Names returns the rule for the names of queues and exchanges.
func (r *Rights) Names(action Action) *Rule { return &r.names[action] }

// Keys returns the rule for routing keys on an exchange, or nil if all are allowed.
func (r *Rights) Keys(action Action, exchange []byte) *Rule {
	rules := r.topicRules[string(exchange)]
	if rules == nil {
		p, limited := r.topics[string(exchange)]
		if !limited {
			return nil
		}
		rules = &[actions]Rule{Write: {source: Expand(p.Write, r.grantee)}, Read: {source: Expand(p.Read, r.grantee)}}
		r.topicRules[string(exchange)] = rules
	}
	return &rules[action]
}

// Expand fills in a topic permission's variables. The names stay text: a user
// called ".*" gains nothing by it.
func Expand(source string, g store.Grantee) string {
	return strings.NewReplacer("{username}", pattern.Quote(g.User), "{vhost}", pattern.Quote(g.Vhost)).Replace(source)
}

// Rule is one pattern.
type Rule struct {
	source   string
	compiled pattern.Pattern
	verdicts map[string]bool // nil until it is compiled
}

// Allows allocates nothing for a name that it has seen lately. With an error, it refuses.
func (r *Rule) Allows(name []byte) (bool, error) {
	if r.source == ".*" {
		return true, nil
	}
	if verdict, known := r.verdicts[string(name)]; known {
		return verdict, nil
	}
	if r.verdicts == nil {
		compiled, err := pattern.Compile(cmp.Or(r.source, "^$"))
		if err != nil {
			return false, err
		}
		r.compiled, r.verdicts = compiled, map[string]bool{}
	}
	text := string(name)
	verdict, err := r.compiled.Match(text)
	if err != nil || len(text) > maxRememberedBytes {
		return verdict, err
	}
	if len(r.verdicts) == maxRemembered {
		clear(r.verdicts)
	}
	r.verdicts[text] = verdict
	return verdict, nil
}
