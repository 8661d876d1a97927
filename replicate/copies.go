package replicate

import "github.com/warrenmq/warren/replicate/internal/protocol"

// SetCopies changes Config.Copies, when nodes join or leave. A damaged block
// counts as lost only once all the others have said that they lack it.
func (v *Volume) SetCopies(count int) {
	v.step(func(m *protocol.Machine) { m.SetCopies(max(count, 1)) })
}
