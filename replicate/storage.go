package replicate

import (
	"fmt"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/journal"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// storeWrites is the group commit. Each pass seals what was appended during the
// pass before, which also ships it, and stores it with one sync.
func (v *Volume) storeWrites() {
	var batch []journal.Write
	for {
		select {
		case <-v.diskWork:
		case <-v.life.Done():
			return
		}
		v.mu.Lock()
		if w := v.writer; w != nil && w.due {
			w.seal()
		}
		batch, v.writes = v.writes, batch[:0]
		v.mu.Unlock()
		if len(batch) == 0 {
			continue
		}

		err := v.journal.Store(batch)
		v.step(func(m *protocol.Machine) {
			if err != nil {
				m.Fail(err)
			} else {
				m.Stored(len(batch))
			}
		})
		clear(batch)
	}
}

// Read returns the payload of a committed block. The caller may keep it, and
// must not change it.
func (v *Volume) Read(number uint64) ([]byte, error) {
	if number == 0 || number > v.committed.Load() {
		return nil, fmt.Errorf("block %d is not committed", number)
	}
	if b := v.cache.Get(number); b != nil {
		return b.Payload(), nil
	}
	b, err := v.journal.Read(number)
	if err != nil {
		return nil, err
	}
	v.cache.Put(b)
	return b.Payload(), nil
}

// load leaves the cache as it is, so that a long catch-up does not flush it.
func (v *Volume) load(load protocol.Load) {
	var (
		blocks []block.Block
		err    error
	)
	for number, bytes := load.From, 0; number <= load.Through && bytes < protocol.MaxBatchBytes && len(blocks) < protocol.MaxBatchBlocks; number++ {
		b := v.cache.Get(number)
		if b == nil {
			if b, err = v.journal.Read(number); err != nil {
				break
			}
		}
		blocks, bytes = append(blocks, b), bytes+len(b)
	}
	v.step(func(m *protocol.Machine) { m.Loaded(load.ID, blocks, err) })
}
