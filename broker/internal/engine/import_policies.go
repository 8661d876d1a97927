package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/plan"
	"github.com/warrenmq/warren/broker/internal/policy"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/broker/internal/validate"
)

// importDraft is a virtual host's policies as they would be after an import, and what they match.
type importDraft struct {
	given []*policy.Policy
	// names are those of the queues and exchanges in the definitions.
	names []string
	// current is the set that the virtual host must have, for found to hold.
	current, next *policy.Set
	found         matched
	// queues existed beforehand. They are gathered only if policies are given.
	queues []*liveQueue
	// latecomers were declared after the matching, and before next took effect.
	latecomers []string
}

func (im *importer) draft(vhost string) *importDraft {
	if im.drafts[vhost] == nil {
		im.drafts[vhost] = &importDraft{}
	}
	return im.drafts[vhost]
}

// preparePolicies ties them all into one step, at whose end they take effect.
func (im *importer) preparePolicies(d admin.Definitions) {
	first := len(im.items)
	for _, kind := range []struct {
		section admin.Section
		given   []admin.Policy
	}{{admin.PolicySection, d.Policies}, {admin.OperatorPolicySection, d.OperatorPolicies}} {
		for name, p := range distinct(im, kind.given, func(p admin.Policy) admin.Item {
			return admin.Item{Section: kind.section, Vhost: p.Vhost, Name: p.Name}
		}) {
			im.addPolicy(name, p)
		}
	}
	for vhost, d := range im.drafts {
		im.add(admin.Item{}, nil, func(*forecast) assessment { return replacing(true, d.next == d.current) }, func() error {
			v := im.vhosts[vhost]
			d.current = d.next
			v.policies.Store(d.next)
			im.applyPolicies(v, d.found)
			d.latecomers = slices.DeleteFunc(v.names(), func(name string) bool { _, done := d.found[name]; return done })
			return nil
		})
	}
	for i := first + 1; i < len(im.items); i++ {
		im.items[i].tied = true
	}
}

// postponePolicies moves their items to the last of several steps, if a queue exists that they could have dead-letter
// into what is not bound yet. Otherwise they stay ahead, which spares other nodes matching every new name for each policy.
func (im *importer) postponePolicies(first, after int) {
	for _, d := range im.drafts {
		if len(im.items) > importStepItems && d.next != d.current && len(d.queues) > 0 {
			im.items = slices.Concat(im.items[:first], im.items[after:], im.items[first:after])
			return
		}
	}
}

func (im *importer) addPolicy(name admin.Item, p admin.Policy) {
	compiled, flaw := validate.Policy(p, name.Section == admin.OperatorPolicySection)
	if flaw != nil {
		im.skip(name, wrong("%s", strings.TrimPrefix(flaw.Error(), fmt.Sprintf("policy '%s': ", p.Name))))
		return
	}
	d := im.draft(p.Vhost)
	d.given = append(d.given, compiled)
	im.add(name, nil, within(p.Vhost, func(f *forecast) assessment {
		old, exists := f.catalog.Policies[compiled.PolicyName]
		return storing(store.AppendPolicy(nil, compiled.Policy), f.warnOfUnknownNodes(compiled, replacing(exists, old == compiled.Policy)))
	}), func() error { return im.amend(store.AppendPolicy(nil, compiled.Policy)) })
}

// warnOfUnknownNodes is for a policy that will not do here what it did where it came from.
func (f *forecast) warnOfUnknownNodes(p *policy.Policy, v assessment) assessment {
	definition := decodeArguments(p.Definition)
	strangers := slices.DeleteFunc(plan.WishOf(nil, definition).Nodes, func(name string) bool {
		return name == f.self.Node || slices.ContainsFunc(f.view.Nodes, func(n NodeView) bool { return n.Name == name })
	})
	if len(strangers) > 0 && f.self.Node != "" {
		return v.outcome.warn("ha-params names %.300s, which this cluster has no node for; name its own nodes", english.WordSeries(strangers, "and"))
	}
	return v
}

// matchPolicies holds only the amending lock while it matches.
func (im *importer) matchPolicies(ctx context.Context) error {
	for _, vhost := range slices.Sorted(maps.Keys(im.drafts)) {
		d := im.drafts[vhost]
		var changed []*policy.Policy
		err := im.locked(func() error {
			changed = slices.DeleteFunc(slices.Clone(d.given), func(p *policy.Policy) bool { return im.catalog.Policies[p.PolicyName] == p.Policy })
			if v := im.vhosts[vhost]; v != nil {
				if d.current = v.policies.Load(); len(d.given) > 0 {
					d.names, d.queues = append(d.names, v.names()...), slices.Collect(maps.Values(v.queues))
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		if d.next = d.current; len(changed) > 0 {
			d.next = d.current.With(changed...)
		}
		d.found = make(matched, len(d.names))
		for _, name := range d.names {
			var tooSlow error
			if d.found[name], tooSlow = d.next.Match(name); ctx.Err() != nil {
				return ctx.Err()
			} else if tooSlow != nil {
				im.findings = append(im.findings, admin.Finding{Severity: admin.Wrong, Item: vhostItem(vhost), Reason: tooSlow.Error()})
				break
			}
		}
	}
	return nil
}

// checkDrafts finds a virtual host that has lost its policies, which only its deletion can do during an import.
func (im *importer) checkDrafts() error {
	for name, d := range im.drafts {
		if cmp.Or(im.vhosts[name], noVhost).policies.Load() != d.current {
			return admin.ErrRefused.Errorf("vhost '%s' was deleted during the import; try again", name)
		}
	}
	return nil
}

func (im *importer) applyPoliciesToLatecomers() error {
	for name, d := range im.drafts {
		if len(d.latecomers) == 0 {
			continue
		}
		found := im.matchLeniently(d.next, d.latecomers)
		d.latecomers = nil
		err := im.locked(func() error {
			if v := im.vhosts[name]; v != nil && v.policies.Load() == d.next {
				im.applyPolicies(v, found)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// hiddenMirroring takes the forecast of a whole dry run, and needs no lock.
func (im *importer) hiddenMirroring(f *forecast) (findings []admin.Finding) {
	victims := map[policy.Hiding][]string{}
	consider := func(vhost, queue string) {
		if h, hidden := im.drafts[vhost].found[queue].Hiding(); hidden {
			victims[h] = append(victims[h], queue)
		}
	}
	for item, kind := range f.types {
		if item.Section == admin.QueueSection && kind == "classic" {
			consider(item.Vhost, item.Name)
		}
	}
	for vhost, d := range im.drafts {
		if len(d.given) == 0 {
			continue
		}
		for _, q := range d.queues {
			if !q.Exclusive() && q.declaredType() == "classic" {
				consider(vhost, q.Name)
			}
		}
		for _, h := range d.next.Hidings() {
			victims[h] = append([]string{}, victims[h]...)
		}
	}
	for h, queues := range victims {
		whom := "every queue that both match"
		if len(queues) > 0 {
			whom = fmt.Sprintf("%s, such as '%s'", english.Plural(len(queues), "queue", ""), slices.Min(queues))
		}
		findings = append(findings, admin.Finding{
			Severity: admin.Warning, Item: admin.Item{Section: admin.PolicySection, Vhost: h.Hidden.Vhost, Name: h.Hidden.Name},
			Reason: fmt.Sprintf("it will not mirror %s, since policy '%s' (priority %d against %d) comes first, and only one applies; add the ha- keys to that one",
				whom, h.By.Name, h.By.Priority, h.Hidden.Priority),
		})
	}
	slices.SortFunc(findings, func(a, b admin.Finding) int { return cmp.Compare(a.String(), b.String()) })
	return findings
}
