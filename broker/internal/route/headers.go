package route

import (
	"math"
	"strings"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// CheckHeadersBinding checks the arguments of a binding from a headers exchange.
func CheckHeadersBinding(arguments wire.Table) *wire.Exception {
	value, given := arguments["x-match"]
	switch mode, isText := value.(string); {
	case !given, mode == "all", mode == "any", mode == "all-with-x", mode == "any-with-x":
		return nil
	case isText:
		return wire.Errorf(wire.PreconditionFailed, "Invalid x-match field value <<%q>>; expected all, any, all-with-x, or any-with-x", mode)
	}
	return wire.Errorf(wire.PreconditionFailed, "Invalid x-match field type %s (value %v); expected longstr", wire.TypeName(value), value)
}

// headers files each pattern under each of its conditions. Match looks the
// message's headers up, and counts the conditions that each pattern has met.
type headers[T comparable] struct {
	patterns map[string]*pattern[T] // by their arguments
	names    map[string]*header[T]
	always   bag[*pattern[T]] // "all" of no conditions
	match    uint64           // counts the matches, ever
}

type pattern[T comparable] struct {
	conditions map[string]value
	needed     int
	bound      bag[T]

	met   int
	metAt uint64 // the match that met counts for
}

type header[T comparable] struct {
	values map[value]*bag[*pattern[T]]
	seenAt uint64 // a message may repeat a name, and only the first counts
}

// value is a field's value, reduced so that == compares integers of all widths
// by value, floats likewise, and strings with byte arrays.
type value struct {
	class  byte
	number uint64
	text   string
}

// anyValue is the condition that a void argument stands for: the header need only be there.
var anyValue = value{class: 'V'}

func valueOf(decoded any) value {
	switch v := decoded.(type) {
	case int64:
		return value{class: 'l', number: uint64(v)}
	case float32:
		return valueOf(float64(v))
	case float64:
		return value{class: 'd', number: math.Float64bits(v)}
	case string:
		return value{class: 'S', text: v}
	case []byte:
		return valueOf(string(v))
	}
	encoded := wire.NewField("", decoded).Encoded
	return value{class: encoded[0], text: string(encoded[1:])}
}

func newHeaders[T comparable]() *headers[T] {
	return &headers[T]{patterns: map[string]*pattern[T]{}, names: map[string]*header[T]{}}
}

func parsePattern[T comparable](arguments []byte) *pattern[T] {
	match, _ := wire.Lookup(arguments, "x-match")
	mode, _ := match.Value().(string)
	mode, withX := strings.CutSuffix(mode, "-with-x")
	p := &pattern[T]{conditions: map[string]value{}, needed: 1}
	for f := range wire.Fields(arguments) {
		if name := string(f.Name); name != "x-match" && (withX || !strings.HasPrefix(name, "x-")) {
			p.conditions[name] = valueOf(f.Value())
		}
	}
	if mode != "any" {
		p.needed = len(p.conditions)
	}
	return p
}

func (h *headers[T]) Bind(b Binding, to T) {
	p := h.patterns[b.Arguments]
	if p == nil {
		p = parsePattern[T]([]byte(b.Arguments))
		h.patterns[b.Arguments] = p
		h.file(p)
	}
	p.bound.add(to)
}

func (h *headers[T]) file(p *pattern[T]) {
	if p.needed == 0 {
		h.always.add(p)
	}
	for name, v := range p.conditions {
		if h.names[name] == nil {
			h.names[name] = &header[T]{values: map[value]*bag[*pattern[T]]{}}
		}
		values := h.names[name].values
		if values[v] == nil {
			values[v] = &bag[*pattern[T]]{}
		}
		values[v].add(p)
	}
}

func (h *headers[T]) Unbind(b Binding, to T) {
	p := h.patterns[b.Arguments]
	if p == nil {
		return
	}
	if p.bound.remove(to); len(p.bound.members) > 0 {
		return
	}
	delete(h.patterns, b.Arguments)
	h.always.remove(p)
	for name, v := range p.conditions {
		values := h.names[name].values
		if values[v].remove(p); len(values[v].members) == 0 {
			delete(values, v)
		}
		if len(values) == 0 {
			delete(h.names, name)
		}
	}
}

func (h *headers[T]) Match(_, table []byte, found []T) []T {
	h.match++
	for _, p := range h.always.members {
		found = append(found, p.bound.members...)
	}
	for f := range wire.Fields(table) {
		named := h.names[string(f.Name)]
		if named == nil || named.seenAt == h.match {
			continue
		}
		named.seenAt = h.match
		found = h.meet(named.values[anyValue], found)
		if v := valueOf(f.Value()); v != anyValue {
			found = h.meet(named.values[v], found)
		}
	}
	return found
}

func (h *headers[T]) meet(patterns *bag[*pattern[T]], found []T) []T {
	if patterns == nil {
		return found
	}
	for _, p := range patterns.members {
		if p.metAt != h.match {
			p.met, p.metAt = 0, h.match
		}
		if p.met++; p.met == p.needed {
			found = append(found, p.bound.members...)
		}
	}
	return found
}
