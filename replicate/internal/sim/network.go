package sim

import (
	"slices"

	"github.com/warrenmq/warren/replicate/internal/protocol"
)

type network struct {
	// ends are those that are still open.
	ends []*end
	// blocked pairs, from and to, deliver nothing and lose nothing.
	blocked map[[2]*Node]bool
}

// end is one node's side of a link. The two sides open and close at their own pace.
type end struct {
	node   *Node
	peer   protocol.Member
	far    *end
	inbox  []protocol.Message
	linked bool
	closed bool
}

// Partition holds back all that passes between n and the others, until Reconnect.
func (n *Node) Partition(others ...*Node) { n.block(others, true) }

// Reconnect undoes Partition.
func (n *Node) Reconnect(others ...*Node) { n.block(others, false) }

func (n *Node) block(others []*Node, blocked bool) {
	for _, other := range others {
		n.c.network.blocked[[2]*Node{n, other}] = blocked
		n.c.network.blocked[[2]*Node{other, n}] = blocked
	}
}

// redial links the nodes that can reach each other and have no link.
func (c *Cluster) redial() {
	for i, a := range c.Nodes {
		for _, b := range c.Nodes[:i] {
			if !slices.ContainsFunc(c.network.ends, func(e *end) bool { return e.node == a && e.far.node == b }) {
				c.network.dial(a, b)
			}
		}
	}
}

// Relink gives n a new link to peer before it has noticed the end of the old one.
func (n *Node) Relink(peer *Node) {
	w := &n.c.network
	if w.dial(peer, n) {
		w.link(w.ends[len(w.ends)-1])
	}
}

func (w *network) dial(a, b *Node) (ok bool) {
	if a == b || !a.Up() || !b.Up() || w.blocked[[2]*Node{a, b}] {
		return false
	}
	near, far := &end{node: a, peer: b.Member}, &end{node: b, peer: a.Member}
	near.far, far.far = far, near
	w.ends = append(w.ends, near, far)
	return true
}

func (w *network) offerSteps(offer func(func())) {
	for _, e := range w.ends {
		switch {
		case w.blocked[[2]*Node{e.far.node, e.node}]:
		case !e.linked:
			offer(func() { w.link(e) })
		case len(e.inbox) > 0:
			offer(e.deliver)
		case e.far.closed:
			offer(func() { w.unlink(e) })
		}
	}
}

func (w *network) link(e *end) {
	w.close(func(old *end) bool { return old.linked && old.node == e.node && old.peer == e.peer })
	e.linked = true
	e.node.machine.Linked(e.peer)
	e.node.act()
}

func (w *network) unlink(e *end) {
	w.close(func(other *end) bool { return other == e })
	if e.linked {
		e.node.machine.Unlinked(e.peer)
		e.node.act()
	}
}

func (w *network) drop(n *Node) { w.close(func(e *end) bool { return e.node == n }) }

// close loses the last few messages that the chosen ends have sent.
func (w *network) close(chosen func(*end) bool) {
	w.ends = slices.DeleteFunc(w.ends, func(e *end) bool {
		if e.closed = chosen(e); e.closed {
			e.far.inbox = e.far.inbox[:e.node.c.random.IntN(len(e.far.inbox)+1)]
		}
		return e.closed
	})
}

func (w *network) send(from *Node, envelope protocol.Envelope) {
	i := slices.IndexFunc(w.ends, func(e *end) bool { return e.linked && e.node == from && e.peer == envelope.To })
	if i < 0 {
		from.c.Fatalf("%s sends to %s, which is not linked", from.Node, envelope.To.Node)
	}
	far := w.ends[i].far
	far.inbox = append(far.inbox, envelope.Message)

	bytes := 0
	for _, b := range envelope.Blocks {
		bytes += len(b)
	}
	from.LargestMessage = max(from.LargestMessage, bytes)
}

func (e *end) deliver() {
	message := e.inbox[0]
	e.inbox = slices.Delete(e.inbox, 0, 1)
	if message.Afresh {
		e.node.sources = append(e.node.sources, message.Log.History)
	}
	if err := e.node.machine.Receive(e.peer, message); err != nil {
		if !e.node.c.oracle.unrecoverable {
			e.node.c.Fatalf("%s closes its link to an honest peer: %v", e.node.Node, err)
		}
		e.node.c.network.unlink(e)
	}
	e.node.act()
}
