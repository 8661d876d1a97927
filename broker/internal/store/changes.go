package store

import "iter"

// This file lets a node that does not lead home keep a live topology in step with it.

// Change is what an entry does to the definitions. It is an [Exchange], a
// [QueueDefinition], a [Vhost], a [Policy], or one of the types below.
type Change interface{ change() }

type (
	// ExchangeDeleted takes the bindings from and to the exchange with it.
	ExchangeDeleted struct{ ExchangeName }
	// QueueDeleted takes the queue's bindings and its volume with it.
	QueueDeleted struct{ ID QueueID }
	// Bound makes or removes a binding. It leads to Queue, unless that is zero.
	Bound struct {
		Queue QueueID
		ExchangeBinding
		Made bool
	}
	// VhostDeleted takes all that is in the virtual host with it.
	VhostDeleted struct{ Name string }
	// UserDeleted takes the user's permissions with it.
	UserDeleted struct{ Name string }
	// RightsChanged is a change to a user, or to a permission of theirs.
	RightsChanged struct{ User string }
	// PolicyDeleted removes a policy.
	PolicyDeleted struct{ PolicyName }
	// MirroringChanged is a change to the mode, or to the account of a queue's volume.
	MirroringChanged struct{}
	// ParametersChanged is a change to a parameter, or to limits.
	ParametersChanged struct{}
)

func (Exchange) change()          {}
func (QueueDefinition) change()   {}
func (Vhost) change()             {}
func (Policy) change()            {}
func (ExchangeDeleted) change()   {}
func (QueueDeleted) change()      {}
func (Bound) change()             {}
func (VhostDeleted) change()      {}
func (UserDeleted) change()       {}
func (RightsChanged) change()     {}
func (PolicyDeleted) change()     {}
func (MirroringChanged) change()  {}
func (ParametersChanged) change() {}

// Feed returns the entries that make the definitions, and has TakeChanges return those that follow.
func (s *Store) Feed() []byte {
	s.feeding, s.changes = true, nil
	return s.definitions()
}

// StopFeeding undoes Feed.
func (s *Store) StopFeeding() { s.feeding, s.changes = false, nil }

// TakeChanges returns the entries that have changed the definitions since the last call.
func (s *Store) TakeChanges() []byte {
	changes := s.changes
	s.changes = nil
	return changes
}

// DefinedAt is a block after which no definition has changed.
func (s *Store) DefinedAt() uint64 { return s.definedAt }

// MirroringChanges grows whenever the mode or the account of a volume changes.
func (s *Store) MirroringChanges() uint64 { return s.mirroringChanges }

func (s *Store) noteChange(k kind, fields []byte) {
	s.definedAt = s.Applied + 1
	if k == kindMirrored || k == kindUnmirrored || k == kindMode {
		s.mirroringChanges++
	}
	if s.feeding {
		s.changes = appendEntry(s.changes, k, fields)
	}
}

// Changes yields what each of a feed's entries does, and the entry, for [Catalog.ApplyAhead].
func Changes(feed []byte) iter.Seq2[Change, []byte] {
	return func(yield func(Change, []byte) bool) {
		for entries := (scanner{rest: feed}); entries.more(); {
			rest := entries.rest
			k, fields := entries.entry()
			if change := fields.change(k); change != nil && !yield(change, rest[:len(rest)-len(entries.rest)]) {
				return
			}
		}
	}
}

func (s *scanner) change(k kind) Change {
	switch k {
	case kindExchange:
		return s.exchange()
	case kindDeleteExchange:
		return ExchangeDeleted{s.exchangeName()}
	case kindQueue:
		return s.queue()
	case kindDeleteQueue:
		return QueueDeleted{s.queueID()}
	case kindBind, kindUnbind:
		return Bound{s.queueID(), ExchangeBinding{Binding: s.binding()}, k == kindBind}
	case kindBindExchange, kindUnbindExchange:
		return Bound{0, ExchangeBinding{s.exchangeName(), s.binding()}, k == kindBindExchange}
	case kindVhost:
		return s.vhost()
	case kindDeleteVhost:
		return VhostDeleted{s.text()}
	case kindUser:
		return RightsChanged{s.text()}
	case kindDeleteUser:
		return UserDeleted{s.text()}
	case kindPermission, kindDeletePermission, kindTopicPermissions:
		return RightsChanged{s.grantee().User}
	case kindPolicy:
		return s.policy()
	case kindDeletePolicy:
		return PolicyDeleted{s.policyName()}
	case kindMirrored, kindUnmirrored, kindForced, kindMode:
		return MirroringChanged{}
	case kindParameter, kindLimits:
		return ParametersChanged{}
	}
	return nil
}
