// Package validate checks the definitions that an operator gives, each by itself, so that
// setting one and importing one refuse the same things. It knows nothing of what exists.
// Its errors are fit to show to whoever wrote the definition.
package validate

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/access"
	"github.com/warrenmq/warren/broker/internal/password"
	"github.com/warrenmq/warren/broker/internal/pattern"
	"github.com/warrenmq/warren/broker/internal/policy"
	"github.com/warrenmq/warren/broker/internal/store"
)

// MaxNameBytes is what a short string can carry.
const MaxNameBytes = 255

// Name checks that of a kind of thing, such as a "vhost name".
func Name(kind, name string) error {
	if name == "" || len(name) > MaxNameBytes || !utf8.ValidString(name) {
		return admin.ErrInvalid.Errorf("a %s must be 1 to %d bytes of UTF-8, which %.300q is not", kind, MaxNameBytes, name)
	}
	return nil
}

func checkTags(tags []string) error {
	for _, tag := range tags {
		if err := Name("tag", tag); err != nil {
			return err
		}
	}
	return nil
}

// User checks the name, the tags and the password hash.
func User(u admin.User) error {
	if err := cmp.Or(Name("user name", u.Name), checkTags(u.Tags)); err != nil {
		return err
	}
	if err := password.Check(u.Algorithm, u.Hash); err != nil {
		return admin.ErrInvalid.Errorf("user '%s': %v", u.Name, err)
	}
	return nil
}

// Vhost checks the name, the tags and the default queue type.
func Vhost(v admin.Vhost) error {
	if err := cmp.Or(Name("vhost name", v.Name), checkTags(v.Tags)); err != nil {
		return err
	}
	if t := v.DefaultQueueType; t != "" && t != "classic" && t != "quorum" {
		return admin.ErrInvalid.Errorf("the default queue type cannot be %q: use classic or quorum", t)
	}
	return nil
}

// Permission checks the patterns.
func Permission(p admin.Permission) error {
	return cmp.Or(checkPattern("configure", p.Configure), checkPattern("write", p.Write), checkPattern("read", p.Read))
}

// TopicPermission checks the exchange and the patterns.
func TopicPermission(p admin.TopicPermission) error {
	g := store.Grantee{Vhost: p.Vhost, User: p.User}
	return cmp.Or(Name("topic exchange's name", p.Exchange), checkPattern("write", access.Expand(p.Write, g)), checkPattern("read", access.Expand(p.Read, g)))
}

func checkPattern(which, source string) error {
	if _, err := pattern.Compile(source); err != nil {
		return admin.ErrInvalid.Errorf("the %s pattern is not valid: %v", which, err)
	}
	return nil
}

// Policy checks and compiles a policy, or an operator policy.
func Policy(p admin.Policy, operators bool) (*policy.Policy, error) {
	if err := Name("policy name", p.Name); err != nil {
		return nil, err
	}
	applyTo := cmp.Or(p.ApplyTo, "all")
	if operators {
		applyTo = cmp.Or(p.ApplyTo, "queues")
	}
	name := store.PolicyName{Vhost: p.Vhost, Name: p.Name, Operator: operators}
	definition, err := policy.Encode(p.Definition)
	var compiled *policy.Policy
	if err == nil {
		compiled, err = policy.Compile(store.Policy{PolicyName: name, Pattern: p.Pattern, ApplyTo: applyTo, Priority: int64(p.Priority), Definition: definition})
	}
	if err != nil {
		return nil, admin.ErrInvalid.Errorf("policy '%s': %v", p.Name, err)
	}
	return compiled, nil
}

// LimitsOf returns the names of the limits that a user or a virtual host may have.
func LimitsOf(holder store.Grantee) []string {
	if holder.User != "" {
		return []string{admin.MaxConnections, admin.MaxChannels}
	}
	return []string{admin.MaxConnections, admin.MaxQueues}
}

// LimitNames checks that all are among LimitsOf the holder.
func LimitNames(holder store.Grantee, names []string) error {
	for _, name := range names {
		if known := LimitsOf(holder); !slices.Contains(known, name) {
			return admin.ErrInvalid.Errorf("there is no limit %.40q: use %s", name, strings.Join(known, " or "))
		}
	}
	return nil
}
