package protocol

import (
	"fmt"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/journal"
)

// Output is what a Machine wants done.
type Output struct {
	// Writes are to be stored in order, and reported to Stored.
	Writes []Write
	// Sends may leave at once: a message that depends on a write is not put out
	// until that write is stored.
	Sends []Envelope
	// Loads are to be read from the local log, and reported to Loaded.
	Loads []Load
	// Rescued are good copies of bad blocks, which a reader is waiting for.
	Rescued []block.Block
	// Swap is to be tried on the record, and the record reported to Learn. It is
	// put out again until the record has changed.
	Swap *Swap
	// Notes are decisions, with their reasons, for the log.
	Notes []string
}

// Envelope is a message for a linked peer.
type Envelope struct {
	To Member
	Message
}

// Write is a change to the journal, or else a tail to set aside.
type Write struct {
	journal.Write
	Aside *Aside
}

// Aside asks for a lasting copy of the blocks After one, in a new directory whose
// name starts with Name.
type Aside struct {
	After uint64
	Name  string
}

// Swap is a compare-and-swap of the record.
type Swap struct {
	Old, Next Record
}

// Take returns the output so far. It is valid until the next event.
func (m *Machine) Take() Output {
	out := m.out
	m.out = Output{Writes: out.Writes[:0], Sends: out.Sends[:0], Loads: out.Loads[:0]}
	return out
}

func (m *Machine) send(to Member, message Message) {
	m.out.Sends = append(m.out.Sends, Envelope{To: to, Message: message})
}

func (m *Machine) note(format string, args ...any) {
	m.out.Notes = append(m.out.Notes, fmt.Sprintf(format, args...))
}
