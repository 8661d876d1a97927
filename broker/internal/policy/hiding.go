package policy

import "slices"

// Hiding is a mirroring policy that does not apply, since one that does not mirror comes first.
type Hiding struct{ Hidden, By *Policy }

func (p *Policy) governsClassicQueues() bool { return !p.Operator && p.targets&ClassicQueue != 0 }
func (p *Policy) mirrors() bool              { return p.definition["ha-mode"] != nil }

// Hiding finds out whether a classic queue with these matches goes without the mirrors that one of them asks for.
func (m Matches) Hiding() (Hiding, bool) {
	i := slices.IndexFunc(m, func(p *Policy) bool { return p.governsClassicQueues() && p.mirrors() })
	if i < 0 || m.For(ClassicQueue).Definition["ha-mode"] != nil {
		return Hiding{}, false
	}
	return Hiding{m[i], m.first(ClassicQueue, false)}, true
}

var catchAlls = []string{"", ".", ".*", ".+", "^", "^.*", ".*$", "^.*$", "^.+$"}

// Hidings finds those that the patterns alone give away, with no queue to try them on.
func (s *Set) Hidings() (found []Hiding) {
	firstWith := map[string]*Policy{}
	var catchAll *Policy
	for _, p := range s.all() {
		if !p.governsClassicQueues() {
			continue
		}
		by := firstWith[p.Pattern]
		if by == nil {
			if by = catchAll; by == nil {
				firstWith[p.Pattern] = p
			}
		}
		if by != nil && p.mirrors() && !by.mirrors() {
			found = append(found, Hiding{p, by})
		}
		if catchAll == nil && slices.Contains(catchAlls, p.Pattern) {
			catchAll = p
		}
	}
	return found
}
