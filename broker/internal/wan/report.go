package wan

import (
	"cmp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/broker/admin"
)

const (
	starting = admin.LinkStarting
	running  = admin.LinkRunning
	blocked  = admin.LinkBlocked
	paused   = admin.LinkPaused
	failed   = admin.LinkFailed
)

// report is what operators are told of a link.
type report struct {
	forwarded, failures atomic.Uint64
	pending             atomic.Int64

	mu             sync.Mutex
	state          admin.LinkState
	since, erredAt time.Time
	lastError      string
	// alarm is why the destination has stopped reading, if it has said.
	alarm string
	// uris are those that it last connected to, by role.
	uris [2]string
}

// enter reports whether that is news.
func (r *report) enter(state admin.LinkState, cause error) (news bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if news = r.state != state; news {
		r.state, r.since = state, time.Now()
	}
	if cause != nil {
		text := strings.ToValidUTF8(cause.Error(), "?")
		news = news || text != r.lastError
		r.lastError, r.erredAt = text, time.Now()
	}
	return news
}

func (r *report) noteAlarm(reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.alarm = reason
}

func (r *report) noteAddress(as role, a address) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.uris[as] = a.String()
}

func (r *report) runningFor() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state != running {
		return 0
	}
	return time.Since(r.since)
}

// describe also says why it is not running, if that is an error.
func (r *runner) describe() (link admin.Link, state admin.LinkState, why string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	link = admin.Link{
		ID: r.id(), Vhost: r.vhost, Node: r.supervisor.Node, Timestamp: r.since.UTC().Format(time.DateTime),
		Forwarded: r.forwarded.Load(), Pending: r.pending.Load(), Failures: r.failures.Load(), LastError: r.lastError,
	}
	if r.lastError != "" {
		link.LastErrorAt = r.erredAt.UTC().Format(time.DateTime)
	}
	switch {
	case r.state == running && r.alarm != "":
		return link, blocked, r.alarm
	case r.state == failed || r.state == blocked:
		return link, r.state, r.lastError
	}
	return link, r.state, ""
}

func (r *runner) uri(as role, all addresses) string {
	if len(all) == 0 {
		return ""
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.uris[as], all[0].String())
}

func (r *runner) describeShovel() admin.Shovel {
	row := admin.Shovel{Name: r.name, Type: "dynamic", SourceProtocol: "amqp091", DestinationProtocol: "amqp091"}
	if row.Link, row.State, row.Reason = r.describe(); row.State == failed {
		row.State = admin.ShovelFailed
	}
	if s := r.shovel; s != nil {
		row.SourceURI, row.SourceQueue, row.SourceExchange, row.SourceKey = r.uri(source, s.from), string(s.sourceQueue), string(s.sourceExchange), string(s.sourceKey)
		row.DestinationURI, row.DestinationQueue = r.uri(destination, s.to), string(s.queue)
		s.exchange.replace(&row.DestinationExchange)
		s.key.replace(&row.DestinationKey)
	}
	return row
}

func (r *runner) describeFederation() admin.FederationLink {
	row := admin.FederationLink{Type: string(r.kind), Upstream: r.upstream, URI: r.uri(source, r.from)}
	if row.Link, row.Status, row.Error = r.describe(); r.kind == queueLink {
		row.Queue, row.UpstreamQueue = r.name, r.source
	} else {
		row.Exchange, row.UpstreamExchange = r.name, r.source
	}
	return row
}
