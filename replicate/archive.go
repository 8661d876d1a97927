package replicate

import (
	"errors"
	"fmt"

	"github.com/warrenmq/warren/replicate/internal/disk"
	"github.com/warrenmq/warren/replicate/internal/journal"
)

// Archive is a copy that is only read: a stopped node's volume, or a tail that
// was set aside. It is safe for concurrent use.
type Archive struct {
	journal *journal.Journal
	found   journal.Contents
}

// OpenArchive opens the copy in dir, whoever owns it, and changes no byte there.
func OpenArchive(dir string) (*Archive, error) {
	opened, found, err := journal.Inspect(disk.ReadOnly(dir))
	if err != nil {
		return nil, err
	}
	return &Archive{journal: opened, found: found}, nil
}

// Base says where the copy starts.
func (a *Archive) Base() Base { return a.found.Base }

// End is the last block. It is below Base().Anchor if the copy is incomplete.
func (a *Archive) End() uint64 { return a.found.History.End }

// Committed is the last block that the copy itself shows to be committed. Those
// after it may have been, too.
func (a *Archive) Committed() uint64 { return a.found.Committed }

// Read returns the payload of a block up to End. The error may match ErrTrimmed or ErrLost.
func (a *Archive) Read(number uint64) ([]byte, error) {
	b, err := a.journal.Read(number)
	switch {
	case errors.Is(err, ErrDamaged):
		return nil, fmt.Errorf("block %d %w", number, ErrLost)
	case err != nil:
		return nil, err
	}
	return b.Payload(), nil
}

// Close releases the archive.
func (a *Archive) Close() error { return a.journal.Close() }
