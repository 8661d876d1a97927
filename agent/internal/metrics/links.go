package metrics

import "github.com/warrenmq/warren/broker/admin"

// collectLinks has series for each link only on the page for objects.
func collectLinks(out sink, status admin.LinkStatus, perObject bool) {
	type link struct {
		admin.Link
		kind, name, upstream string
		state                admin.LinkState
	}
	var links []link
	for _, s := range status.Shovels {
		if s.State == admin.ShovelFailed {
			s.State = admin.LinkFailed
		}
		links = append(links, link{s.Link, "shovel", s.Name, "", s.State})
	}
	for _, f := range status.Federation {
		links = append(links, link{f.Link, f.Type, f.Exchange + f.Queue, f.Upstream, f.Status})
	}

	counts := map[admin.LinkState]float64{}
	for _, l := range links {
		counts[l.state]++
	}
	byState := out.gauges("warren_links", "Shovels and federation links that this node has, by state.", "state")
	for _, state := range []admin.LinkState{admin.LinkStarting, admin.LinkRunning, admin.LinkBlocked, admin.LinkPaused, admin.LinkFailed} {
		byState(counts[state], string(state))
	}
	if !perObject {
		return
	}
	labels := []string{"id", "vhost", "kind", "name", "upstream"}
	info := out.gauges("warren_link_info", "A link's state, and its last error.", append(labels, "state", "last_error")...)
	pending := out.gauges("warren_link_pending_messages", "Messages that a link's destination has yet to confirm.", labels...)
	forwarded := out.counters("warren_link_forwarded_messages_total", "Messages that a link has moved.", labels...)
	failures := out.counters("warren_link_failures_total", "Times that a link has lost a connection, or failed to make one.", labels...)
	for _, l := range links {
		named := []string{l.ID, l.Vhost, l.kind, l.name, l.upstream}
		info(1, append(named, string(l.state), l.LastError)...)
		pending(float64(l.Pending), named...)
		forwarded(float64(l.Forwarded), named...)
		failures(float64(l.Failures), named...)
	}
}
