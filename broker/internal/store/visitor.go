package store

// Posting is a decoded enqueue or move entry.
type Posting struct {
	Targets []Target
	Message
	// Moved is set for a move, and Staged for an entry in a group.
	Moved, Staged bool
}

// Visitor reads entries out of blocks without replaying them. Any of its functions may be nil.
type Visitor struct {
	Posting func(*Posting) error
	Chunk   func(upload, number uint64, piece []byte) error
	Queue   func(QueueDefinition)
	Mark    func(queue QueueID, below Seq)
	// Ungrouped comes before each entry that is not staged, and so ends any open group.
	Ungrouped func(commits bool) error
}

// Walk visits a block's or a snapshot's entries, with bytes that are part of run.
func (v Visitor) Walk(run []byte) error {
	for entries := (scanner{rest: run}); entries.more(); {
		k, fields := entries.entry()
		if fields.err == nil && k&staged == 0 && v.Ungrouped != nil {
			fields.err = v.Ungrouped(k == kindCommit)
		}
		if fields.err == nil {
			v.visit(k&^staged, k&staged != 0, &fields)
		}
		if fields.err != nil {
			return fields.err
		}
	}
	return nil
}

func (v Visitor) visit(k kind, isStaged bool, fields *scanner) {
	switch {
	case (k == kindEnqueue || k == kindMove) && v.Posting != nil:
		if p := fields.posting(); fields.err == nil {
			p.Moved, p.Staged = k == kindMove, isStaged
			fields.err = v.Posting(p)
		}
	case k == kindChunk && v.Chunk != nil:
		if upload, number := fields.number(), fields.number(); fields.err == nil {
			fields.err = v.Chunk(upload, number, fields.rest)
		}
	case k == kindQueue && v.Queue != nil:
		v.Queue(fields.queue())
	case k == kindMark && v.Mark != nil:
		v.Mark(fields.queueID(), fields.seq())
	}
}

func (s *scanner) posting() *Posting {
	s.take(4) // the size of the targets
	p := &Posting{Targets: make([]Target, s.count())}
	for i := range p.Targets {
		p.Targets[i] = s.target()
	}
	p.Message = s.message()
	return p
}
