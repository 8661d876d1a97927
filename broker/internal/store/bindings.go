package store

import "strings"

// anyBinding is a binding to a queue or to an exchange.
type anyBinding struct {
	queue *Queue // if it is set, To has only the virtual host
	ExchangeBinding
}

// bindingIndex files each binding under the exchanges at its ends, so that deleting an
// exchange costs no search of all the others' bindings.
type bindingIndex map[ExchangeName]map[anyBinding]struct{}

func (q *Queue) binding(binding Binding) anyBinding {
	return anyBinding{q, ExchangeBinding{ExchangeName{Vhost: q.Vhost}, binding}}
}

func (b anyBinding) exchanges() []ExchangeName {
	source := ExchangeName{b.To.Vhost, b.Exchange}
	if b.queue != nil {
		return []ExchangeName{source}
	}
	return []ExchangeName{source, b.To}
}

func (s *Store) bind(b anyBinding) {
	if b.queue != nil {
		b.queue.Bindings[b.Binding] = struct{}{}
	} else {
		s.ExchangeBindings[b.ExchangeBinding] = struct{}{}
	}
	for _, x := range b.exchanges() {
		if s.bindingsByExchange[x] == nil {
			s.bindingsByExchange[x] = map[anyBinding]struct{}{}
		}
		s.bindingsByExchange[x][b] = struct{}{}
	}
}

func (s *Store) unbind(b anyBinding) {
	if b.queue != nil {
		delete(b.queue.Bindings, b.Binding)
	} else {
		delete(s.ExchangeBindings, b.ExchangeBinding)
	}
	for _, x := range b.exchanges() {
		if delete(s.bindingsByExchange[x], b); len(s.bindingsByExchange[x]) == 0 {
			delete(s.bindingsByExchange, x)
		}
	}
}

func (s *Store) deleteExchange(name ExchangeName) {
	delete(s.Exchanges, name)
	for b := range s.bindingsByExchange[name] {
		s.unbind(b)
	}
}

// isSystemExchange reports whether every virtual host has the exchange, with no entry.
func isSystemExchange(name string) bool { return strings.HasPrefix(name, "amq.") }
