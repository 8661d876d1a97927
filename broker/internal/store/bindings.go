package store

import "strings"

// anyBinding is a binding of either kind.
type anyBinding struct {
	queue *Queue // if it is set, To has only the virtual host
	ExchangeBinding
}

// bindingIndex files each binding under the exchanges at its ends, so that deleting an
// exchange costs no search of all the others' bindings.
type bindingIndex map[ExchangeName]map[anyBinding]struct{}

func (q *Queue) binding(b Binding) anyBinding {
	return anyBinding{q, ExchangeBinding{ExchangeName{Vhost: q.Vhost}, b}}
}

func (l anyBinding) exchanges() []ExchangeName {
	source := ExchangeName{l.To.Vhost, l.Exchange}
	if l.queue != nil {
		return []ExchangeName{source}
	}
	return []ExchangeName{source, l.To}
}

func (s *Store) bind(l anyBinding) {
	if l.queue != nil {
		l.queue.Bindings[l.Binding] = struct{}{}
	} else {
		s.ExchangeBindings[l.ExchangeBinding] = struct{}{}
	}
	for _, x := range l.exchanges() {
		if s.bindingsByExchange[x] == nil {
			s.bindingsByExchange[x] = map[anyBinding]struct{}{}
		}
		s.bindingsByExchange[x][l] = struct{}{}
	}
}

func (s *Store) unbind(l anyBinding) {
	if l.queue != nil {
		delete(l.queue.Bindings, l.Binding)
	} else {
		delete(s.ExchangeBindings, l.ExchangeBinding)
	}
	for _, x := range l.exchanges() {
		if delete(s.bindingsByExchange[x], l); len(s.bindingsByExchange[x]) == 0 {
			delete(s.bindingsByExchange, x)
		}
	}
}

func (s *Store) deleteExchange(name ExchangeName) {
	delete(s.Exchanges, name)
	for l := range s.bindingsByExchange[name] {
		s.unbind(l)
	}
}

// isSystemExchange reports whether every virtual host has the exchange, with no entry.
func isSystemExchange(name string) bool { return strings.HasPrefix(name, "amq.") }
