package replicate

import (
	"errors"
	"fmt"

	"github.com/warrenmq/warren/replicate/internal/journal"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

var (
	// ErrTrimmed marks a block below the base that is gone.
	ErrTrimmed = journal.ErrTrimmed
	// ErrDamaged marks stored bytes that have changed or vanished. If they are a
	// block's, no good copy could be had just now, and a later try may succeed.
	ErrDamaged = journal.ErrDamaged
	// ErrLost marks a damaged block that no other node has a good copy of either.
	// It also matches ErrDamaged.
	ErrLost = fmt.Errorf("%w, and no good copy is left", ErrDamaged)
	// ErrSetAside ends a Volume whose committed blocks a forced takeover has
	// displaced. It sets them aside before Close returns, and is then to be opened
	// again. Whatever was made of its blocks may be void.
	ErrSetAside = protocol.ErrSetAside

	errClosed = errors.New("the volume is closed")
)
