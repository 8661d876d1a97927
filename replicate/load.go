package replicate

import (
	"cmp"

	"github.com/warrenmq/warren/replicate/internal/protocol"
)

// load adds nothing to the cache, so that a long catch-up does not flush it.
func (v *Volume) load(load protocol.Load) {
	read := func() (bytes int64) {
		extent, err := v.loadCached(load), error(nil)
		if extent.Count() == 0 {
			extent, err = v.local.Load(load)
		}
		v.step(func(m *protocol.Machine) { m.Loaded(load.ID, extent, err) })
		return extent.Bytes()
	}
	if pacer := v.shared.pacers[load.Rate]; pacer != nil {
		pacer.run(v.life, read)
	} else {
		read()
	}
}

func (v *Volume) loadCached(load protocol.Load) (extent protocol.Extent) {
	if load.FromDisk {
		return extent
	}
	for number, bytes := load.From, 0; number <= load.Through && bytes < cmp.Or(load.MaxBytes, protocol.MaxBatchBytes) && len(extent.Blocks) < protocol.MaxBatchBlocks; number++ {
		b := v.cache.Load().Get(number)
		if b == nil {
			break
		}
		extent.Blocks, bytes = append(extent.Blocks, b), bytes+len(b)
	}
	return v.local.Measure(load, extent)
}
