package store

import "strings"

// link is a binding of either kind.
type link struct {
	queue *Queue // if it is set, To has only the virtual host
	ExchangeBinding
}

// links files each binding under the exchanges at its ends, so that deleting an
// exchange costs no search of all the others' bindings.
type links map[ExchangeName]map[link]struct{}

func (q *Queue) link(b Binding) link {
	return link{q, ExchangeBinding{ExchangeName{Vhost: q.Vhost}, b}}
}

func (l link) exchanges() []ExchangeName {
	source := ExchangeName{l.To.Vhost, l.Exchange}
	if l.queue != nil {
		return []ExchangeName{source}
	}
	return []ExchangeName{source, l.To}
}

func (s *Store) bind(l link) {
	if l.queue != nil {
		l.queue.Bindings[l.Binding] = struct{}{}
	} else {
		s.ExchangeBindings[l.ExchangeBinding] = struct{}{}
	}
	for _, x := range l.exchanges() {
		if s.links[x] == nil {
			s.links[x] = map[link]struct{}{}
		}
		s.links[x][l] = struct{}{}
	}
}

func (s *Store) unbind(l link) {
	if l.queue != nil {
		delete(l.queue.Bindings, l.Binding)
	} else {
		delete(s.ExchangeBindings, l.ExchangeBinding)
	}
	for _, x := range l.exchanges() {
		if delete(s.links[x], l); len(s.links[x]) == 0 {
			delete(s.links, x)
		}
	}
}

func (s *Store) deleteExchange(name ExchangeName) {
	delete(s.Exchanges, name)
	for l := range s.links[name] {
		s.unbind(l)
	}
}

// isSystemExchange reports whether every virtual host has the exchange, with no entry.
func isSystemExchange(name string) bool { return strings.HasPrefix(name, "amq.") }
