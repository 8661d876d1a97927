package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
)

// Vacate makes a blank engine fall silent, so that nothing but Restore adds to
// home. If it returns nil, the engine is of no other use, and must be ended.
func (e *Engine) Vacate(defaultUser string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch contents, alarm := e.contents(defaultUser), e.Alarm(); {
	case e.phase != serving || e.role != leader:
		return errNotServing
	case len(contents) > 0:
		return admin.ErrExists.Errorf("a backup can only be restored into a blank cluster, and this one has %s; delete that, or found a new cluster", strings.Join(contents, "; "))
	case e.home.Store.Salvaged():
		return admin.ErrRefused.Errorf("this cluster has lost its definitions to damage; restore into one with new data directories")
	case alarm != nil:
		return admin.ErrRefused.Errorf("this cluster takes no messages just now (%s); see agentctl status", alarm.Reason)
	}
	e.evict(restoring, func(*Session) bool { return true })
	e.phase = stopped
	return nil
}

// Contents describes all that is there beyond what a cluster is founded with.
func (e *Engine) Contents(defaultUser string) []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.contents(defaultUser)
}

// contents includes what other nodes' clients have declared, exclusive or not, since they declare through home's primary.
func (e *Engine) contents(defaultUser string) (found []string) {
	names := map[string][]string{}
	add := func(kind, name string, counts bool) {
		if counts {
			names[kind] = append(names[kind], fmt.Sprintf("%.60q", name))
		}
	}
	for _, v := range e.vhosts {
		add("vhosts", v.name, v.name != "/")
		for name := range v.queues {
			add("queues", name, true)
		}
		for name, x := range v.exchanges {
			_, system := systemExchanges[name]
			add("exchanges", name, !system)
			add("bindings from", name, system && len(x.bound) > 0)
		}
	}
	for name := range e.catalog.Users {
		add("users", name, name != defaultUser)
	}
	for policy := range e.catalog.Policies {
		add("policies", policy.Name, true)
	}
	for grantee := range e.catalog.TopicPermissions {
		add("topic permissions for", grantee.User, true)
	}

	for parameter := range e.catalog.Parameters {
		add("parameters", parameter.Name, true)
	}
	for holder := range e.catalog.Limits {
		add("limits for", holder.Vhost+holder.User, true)
	}
	const examples = 3
	for kind, all := range names {
		slices.Sort(all)
		text := kind + " " + strings.Join(all[:min(len(all), examples)], ", ")
		if len(all) > examples {
			text += fmt.Sprintf(" and %d more", len(all)-examples)
		}
		found = append(found, text)
	}
	if e.role == leader && e.hasValues() {
		found = append(found, "keys in the deduplication store")
	}
	slices.Sort(found)
	return found
}
