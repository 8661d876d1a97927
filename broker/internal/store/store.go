package store

import (
	"cmp"
	"maps"
	"slices"

	"github.com/warrenmq/warren/replicate"
)

// Store is not safe for concurrent use, not even by readers, who may page the index in.
type Store struct {
	Catalog
	Exchanges        map[ExchangeName]Exchange
	Queues           map[QueueID]*Queue
	ExchangeBindings map[ExchangeBinding]struct{}

	Founded     bool    // the format entry has been applied
	LastQueueID QueueID // the highest ever used
	Applied     uint64  // the last block applied
	// Base is that of the last trim. If Superseded is set, a store that starts from there is to be preferred.
	Base       replicate.Base
	Superseded bool

	// Losses are the latest, and LostMessages counts those of all time.
	Losses       []Loss
	LostMessages uint64
	// Skipped are the lost blocks that no entry has recorded yet.
	Skipped []replicate.Range
	// doubtful is set if this store or the active's may have missed entries, and
	// pastUnknown if this one has missed all before Base.
	doubtful, pastUnknown bool

	values     Values
	valuesLent bool

	accounts           *Accounts
	bindingsByExchange bindingIndex
	group              []stagedEntry
	gatherThrough      uint64
	pager              *pager
	saved              savedDefinitions
	encodedDefinitions []byte
	unsavedBytes       int
	err                error

	definedAt, mirroringChanges uint64
	feeding                     bool
	changes                     []byte
}

// Queue is a stored queue.
type Queue struct {
	QueueDefinition
	Bindings map[Binding]struct{}
	Index    Index
}

// New returns the state before the first block. It empties the shelf, and keeps
// about so many slots of the index in memory. With no shelf, it keeps them all.
func New(shelf Shelf, slots int) *Store {
	if shelf != nil {
		shelf.Clear()
	}
	return newStore(shelf, slots)
}

func newStore(shelf Shelf, slots int) *Store {
	return &Store{
		Catalog:            newCatalog(),
		Exchanges:          map[ExchangeName]Exchange{},
		Queues:             map[QueueID]*Queue{},
		ExchangeBindings:   map[ExchangeBinding]struct{}{},
		Base:               replicate.Base{First: 1},
		bindingsByExchange: bindingIndex{},
		values:             newValues(0),
		pager:              newPager(shelf, cmp.Or(slots, defaultSlots)),
		saved:              savedDefinitions{room: -1},
	}
}

// Err is the failure after which the state is not to be trusted.
func (s *Store) Err() error { return cmp.Or(s.pager.err, s.err) }

// declare meets an id twice only if the active has lost the first declaration.
func (s *Store) declare(definition QueueDefinition) *Queue {
	if s.Queues[definition.ID] != nil {
		s.deleteQueue(definition.ID)
	}
	q := &Queue{QueueDefinition: definition, Bindings: map[Binding]struct{}{}, Index: Index{queue: definition.ID, pager: s.pager}}
	s.Queues[q.ID], s.LastQueueID = q, max(s.LastQueueID, q.ID)
	if q.HoldsValues() && q.ID >= s.values.Queue {
		s.values = newValues(q.ID)
	}
	return q
}

func (s *Store) deleteQueue(id QueueID) {
	q := s.Queues[id]
	if q == nil {
		return
	}
	for b := range q.Bindings {
		s.unbind(q.binding(b))
	}
	s.pager.dropIndex(&q.Index)
	if delete(s.Queues, id); id == s.values.Queue {
		s.values = newValues(0)
	}
	if _, mirrored := s.Mirrored[id]; mirrored {
		delete(s.Mirrored, id)
		s.mirroringChanges++
	}
}

func (s *Store) deleteVhost(name string) {
	s.Catalog.deleteVhost(name)
	for _, id := range slices.Sorted(maps.Keys(s.Queues)) { // the order decides which pages are spare, and so which are evicted
		if s.Queues[id].Vhost == name {
			s.deleteQueue(id)
		}
	}
	maps.DeleteFunc(s.Exchanges, func(x ExchangeName, _ Exchange) bool { return x.Vhost == name })
	maps.DeleteFunc(s.ExchangeBindings, func(b ExchangeBinding, _ struct{}) bool { return b.To.Vhost == name })
	maps.DeleteFunc(s.bindingsByExchange, func(x ExchangeName, _ map[anyBinding]struct{}) bool { return x.Vhost == name })
}
