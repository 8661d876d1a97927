package wan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
)

// maxLinks bounds the connections and the memory that links take.
const maxLinks = 2000

type kind string

const (
	shovelLink   kind = "shovel"
	exchangeLink kind = "exchange"
	queueLink    kind = "queue"
)

// key tells a link from the others. A set may name one upstream twice, with different sources.
type key struct {
	kind                          kind
	vhost, name, upstream, source string
}

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.vhost, other.vhost), cmp.Compare(k.kind, other.kind), cmp.Compare(k.name, other.name),
		cmp.Compare(k.upstream, other.upstream), cmp.Compare(k.source, other.source))
}

func (k key) id() string {
	return digest(fmt.Sprintf("%q", []string{string(k.kind), k.vhost, k.name, k.upstream, k.source}))
}

func digest(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

// plan is all that a link is. When anything in it changes, the link starts again.
type plan struct {
	key
	commonSettings
	from    addresses
	creator Creator
	// cluster is what other brokers know this one as.
	cluster string
	// invalid says why it cannot run.
	invalid string

	// A shovel has these two, and federation the next two.
	shovel    *shovel
	parameter Parameter
	origin    *upstream
	target    Federated
}

// plans returns the links that there are to be, in order.
func plans(d Definitions, cluster string) (all []plan) {
	parameters := index(d.Parameters)
	for _, p := range d.Parameters {
		if p.Component == admin.ShovelComponent {
			all = append(all, planShovel(p))
		}
	}
	for _, f := range d.Federated {
		all = append(all, parameters[f.Vhost].federate(f)...)
	}
	slices.SortStableFunc(all, func(a, b plan) int { return a.compare(b.key) })
	all = slices.CompactFunc(all, func(a, b plan) bool { return a.key == b.key })
	for i := range all {
		all[i].cluster = cluster
	}
	return all
}

func planShovel(p Parameter) plan {
	link := plan{key: key{kind: shovelLink, vhost: p.Vhost, name: p.Name}, creator: p.Creator, parameter: p}
	if s, err := parseShovel(p.Value); err != nil {
		link.invalid = err.Error()
	} else {
		link.shovel, link.commonSettings, link.from = s, s.commonSettings, s.from
	}
	return link
}

// upstreams are those of one virtual host, and its sets.
type upstreams struct{ single, sets map[string]Parameter }

func index(parameters []Parameter) map[string]upstreams {
	byVhost := map[string]upstreams{}
	for _, p := range parameters {
		if byVhost[p.Vhost].single == nil {
			byVhost[p.Vhost] = upstreams{map[string]Parameter{}, map[string]Parameter{}}
		}
		switch p.Component {
		case admin.UpstreamComponent:
			byVhost[p.Vhost].single[p.Name] = p
		case admin.UpstreamSetComponent:
			byVhost[p.Vhost].sets[p.Name] = p
		}
	}
	return byVhost
}

func (u upstreams) federate(f Federated) (links []plan) {
	set, exists := u.sets[f.Set]
	var members []member
	switch {
	case f.Set == "":
		members = []member{{upstream: f.Upstream}}
	case f.Set == everyUpstream:
		for name := range u.single {
			members = append(members, member{upstream: name})
		}
	case !exists:
		return []plan{invalidPlan(f, f.Set, "the policy names the upstream set '%s', which this vhost does not have", f.Set)}
	default:
		var err error
		if members, err = parseSet(set.Value); err != nil {
			return []plan{invalidPlan(f, f.Set, "%v", err)}
		}
	}
	for _, m := range members {
		link := u.planFederation(f, m)
		// Otherwise a set could aim another's permissions at any queue.
		if len(m.overrides) > 0 && !set.Creator.Administrator {
			link.creator = set.Creator
		}
		links = append(links, link)
	}
	return links
}

func (u upstreams) planFederation(f Federated, m member) plan {
	p, exists := u.single[m.upstream]
	if !exists {
		return invalidPlan(f, m.upstream, "this vhost has no upstream '%s'", m.upstream)
	}
	origin, err := parseUpstream(p, m.overrides)
	if err != nil {
		return invalidPlan(f, m.upstream, "%v", err)
	}
	link := plan{key: keyOf(f, m.upstream), commonSettings: origin.commonSettings, from: origin.from, creator: p.Creator, origin: origin, target: f}
	if link.source = cmp.Or(string(origin.exchange), f.Name); link.kind == queueLink {
		link.source = cmp.Or(string(origin.queue), f.Name)
	}
	link.target.Upstream, link.target.Set = "", "" // how the policy names it is no reason to start again
	return link
}

func keyOf(f Federated, upstream string) key {
	k := key{kind: exchangeLink, vhost: f.Vhost, name: f.Name, upstream: upstream}
	if f.ExchangeType == "" {
		k.kind = queueLink
	}
	return k
}

func invalidPlan(f Federated, upstream, format string, args ...any) plan {
	return plan{key: keyOf(f, upstream), invalid: fmt.Sprintf(format, args...)}
}

// feedQueue is the queue at the source in which an exchange's messages wait for the link, or empty if it has none.
// Federation's has the name that RabbitMQ would give it.
func (p *plan) feedQueue(sourceVhost string) string {
	var queue string
	switch {
	case p.shovel != nil && p.shovel.sourceExchange != "":
		queue = fmt.Sprintf("shovel: %s -> %s:%s", p.name, p.cluster, p.vhost)
	case p.origin == nil || p.kind != exchangeLink:
	case sourceVhost != p.vhost:
		queue = fmt.Sprintf("federation: %s -> %s:%s:%s", p.source, p.cluster, p.vhost, p.name)
	case p.source != p.name:
		queue = fmt.Sprintf("federation: %s -> %s:%s", p.source, p.cluster, p.name)
	default:
		queue = fmt.Sprintf("federation: %s -> %s", p.source, p.cluster)
	}
	if room := maxNameBytes - len(" A"); len(queue) > room {
		return withSuffix(queue, digest(queue), room)
	}
	return queue
}

// withSuffix cuts a name as short as is needed for both to fit.
func withSuffix(name, ending string, mostBytes int) string {
	return strings.ToValidUTF8(name[:min(len(name), mostBytes-len(ending))], "") + ending
}

// firstFeed is feedQueue at the first address.
func (p *plan) firstFeed() string {
	if len(p.from) == 0 {
		return ""
	}
	return p.feedQueue(p.from[0].vhost)
}
