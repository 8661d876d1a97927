// Package policy checks policies, and works out which apply to a queue or an
// exchange. It does so in two steps, since matching a name may be slow and must
// be done with no lock held: [Set.Match], and then [Matches.For].
package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/warrenmq/warren/broker/internal/pattern"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// Target is a set of the kinds of thing that a policy may apply to.
type Target uint8

// The kinds. No stream exists, but a policy may name them.
const (
	Exchange Target = 1 << iota
	ClassicQueue
	QuorumQueue
	stream

	anyQueue = ClassicQueue | QuorumQueue | stream
)

var targets = map[string]Target{
	"all": Exchange | anyQueue, "exchanges": Exchange, "queues": anyQueue,
	"classic_queues": ClassicQueue, "quorum_queues": QuorumQueue, "streams": stream,
}

// Policy is a valid policy or operator policy. It never changes.
type Policy struct {
	store.Policy
	pattern    pattern.Pattern
	definition wire.Table
	targets    Target // less those that do not support one of its keys
}

// Compile returns an error that is fit to show to whoever wrote the policy.
func Compile(stored store.Policy) (*Policy, error) {
	p := &Policy{Policy: stored, targets: targets[stored.ApplyTo]}
	if p.targets == 0 {
		return nil, fmt.Errorf("apply-to is %q: use %s", stored.ApplyTo, either(slices.Sorted(maps.Keys(targets))))
	}
	var err error
	if p.pattern, err = pattern.Compile(stored.Pattern); err != nil {
		return nil, fmt.Errorf("the pattern is not valid: %w", err)
	}
	if p.definition, err = wire.DecodeTable([]byte(stored.Definition)); err != nil {
		return nil, err
	}
	for name := range p.definition {
		p.targets &^= keys[name].skips
	}
	return p, check(p.definition, stored.Operator)
}

// Try fails at the first name that the pattern takes too long over.
func (p *Policy) Try(names []string) error {
	for _, name := range names {
		if _, err := p.pattern.Match(name); err != nil {
			return err
		}
	}
	return nil
}

// Set is the policies and operator policies of a virtual host. It never changes. Nil is empty.
type Set struct{ byPriority []*Policy }

// Without returns the set less a policy.
func (s *Set) Without(name store.PolicyName) *Set {
	return &Set{slices.DeleteFunc(slices.Clone(s.all()), func(p *Policy) bool { return p.PolicyName == name })}
}

// With returns the set with these, whose names differ, added or replaced.
func (s *Set) With(added ...*Policy) *Set {
	replaced := map[store.PolicyName]bool{}
	for _, p := range added {
		replaced[p.PolicyName] = true
	}
	policies := slices.DeleteFunc(slices.Clone(s.all()), func(p *Policy) bool { return replaced[p.PolicyName] })
	policies = append(policies, added...)
	// Names break ties, so that every node picks the same.
	slices.SortFunc(policies, func(a, b *Policy) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	return &Set{policies}
}

func (s *Set) all() []*Policy {
	if s == nil {
		return nil
	}
	return s.byPriority
}

// Sets reports whether any policy has one of these keys.
func (s *Set) Sets(keys ...string) bool {
	return slices.ContainsFunc(s.all(), func(p *Policy) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return p.definition[key] != nil })
	})
}

// Matches is the policies whose patterns match a name, by priority.
type Matches []*Policy

// Match leaves out a policy whose pattern takes too long, and reports it.
func (s *Set) Match(name string) (matches Matches, tooSlow error) {
	for _, p := range s.all() {
		switch matched, err := p.pattern.Match(name); {
		case err != nil:
			tooSlow = fmt.Errorf("policy '%s': %w", p.Name, err)
		case matched:
			matches = append(matches, p)
		}
	}
	return matches, tooSlow
}

// Applied is what a queue or an exchange gets from policies.
type Applied struct {
	Policy, OperatorPolicy string
	// Definition merges the two. It is valid, its numbers are int64, and it must not be changed.
	Definition wire.Table
}

// For picks the first policy and the first operator policy that suit the target.
func (m Matches) For(target Target) Applied {
	var applied Applied
	if p := m.first(target, false); p != nil {
		applied.Policy, applied.Definition = p.Name, p.definition
	}
	if p := m.first(target&anyQueue, true); p != nil {
		applied.OperatorPolicy, applied.Definition = p.Name, merge(applied.Definition, p.definition)
	}
	return applied
}

func (m Matches) first(target Target, operator bool) *Policy {
	for _, p := range m {
		if p.Operator == operator && p.targets&target != 0 {
			return p
		}
	}
	return nil
}
