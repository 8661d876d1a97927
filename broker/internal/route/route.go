// Package route matches messages against an exchange's bindings. The cost of a
// match does not grow with the number of bindings that the message has no
// routing key or header in common with.
package route

// Binding is what a destination is bound by.
type Binding struct {
	Key       string
	Arguments string // a field table in its sorted encoding
}

// Router holds one exchange's bindings to destinations of type T. It is not
// safe for concurrent use, not even to match.
type Router[T comparable] interface {
	// Bind adds a binding. Equal bindings are counted: each needs its own Unbind.
	Bind(b Binding, to T)
	Unbind(b Binding, to T)
	// Match appends a message's destinations to found. One that has several
	// matching bindings may appear more than once. The headers must have been checked.
	Match(key, headers []byte, found []T) []T
}

// New returns a router for an exchange type, or false if there is none.
func New[T comparable](exchangeType string) (Router[T], bool) {
	switch exchangeType {
	case "direct":
		return direct[T]{}, true
	case "fanout", "x-federation-upstream": // which a RabbitMQ that federates from here declares. It counts the hops itself
		return &fanout[T]{}, true
	case "topic":
		return &topic[T]{}, true
	case "headers":
		return newHeaders[T](), true
	}
	return nil, false
}

type direct[T comparable] map[string]*bag[T]

func (d direct[T]) Bind(b Binding, to T) {
	if d[b.Key] == nil {
		d[b.Key] = &bag[T]{}
	}
	d[b.Key].add(to)
}

func (d direct[T]) Unbind(b Binding, to T) {
	if bound := d[b.Key]; bound != nil {
		if bound.remove(to); len(bound.members) == 0 {
			delete(d, b.Key)
		}
	}
}

func (d direct[T]) Match(key, _ []byte, found []T) []T {
	if bound := d[string(key)]; bound != nil {
		return append(found, bound.members...)
	}
	return found
}

type fanout[T comparable] struct{ bound bag[T] }

func (f *fanout[T]) Bind(_ Binding, to T)             { f.bound.add(to) }
func (f *fanout[T]) Unbind(_ Binding, to T)           { f.bound.remove(to) }
func (f *fanout[T]) Match(_, _ []byte, found []T) []T { return append(found, f.bound.members...) }

// bag is a counted set whose members can be copied out in one move.
type bag[T comparable] struct {
	members []T
	places  map[T]place
}

type place struct{ index, count int }

func (b *bag[T]) add(member T) {
	at, ok := b.places[member]
	if !ok {
		if b.places == nil {
			b.places = map[T]place{}
		}
		at.index = len(b.members)
		b.members = append(b.members, member)
	}
	b.places[member] = place{at.index, at.count + 1}
}

func (b *bag[T]) remove(member T) {
	switch at := b.places[member]; {
	case at.count > 1:
		b.places[member] = place{at.index, at.count - 1}
	case at.count == 1:
		end := len(b.members) - 1
		last := b.members[end]
		b.members[at.index] = last
		b.places[last] = place{at.index, b.places[last].count}
		delete(b.places, member)
		clear(b.members[end:])
		b.members = b.members[:end]
	}
}
