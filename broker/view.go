package broker

import "github.com/warrenmq/warren/broker/internal/engine"

// View is the cluster as the node's agent sees it.
type View struct {
	// Active is home's primary in Epoch. It is empty if there is none.
	Active string
	Epoch  uint64
	// Serial is that of home's record.
	Serial uint64
	// Nodes are those that may hold copies.
	Nodes []NodeView
	// MinCopies is the setting, or zero for the default.
	MinCopies   int
	Maintenance bool
	// Isolated has publishes go to the spool, and clients served by the definitions as they last were.
	Isolated bool
}

// NodeView is one of a View's nodes.
type NodeView struct {
	Name string
	// Down is a node that is silent or cannot use its disk. Stopping says that it was told to stop.
	Down, Stopping, Standby bool
}

// SetView must be called whenever the view changes. A stale one costs time, and never a message.
func (b *Broker) SetView(view View) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.view = view.forEngine(); b.service != nil {
		b.service.engine.SetView(b.view)
	}
}

func (v View) forEngine() engine.View {
	view := engine.View{Active: v.Active, Epoch: v.Epoch, Serial: v.Serial, MinCopies: v.MinCopies, Maintenance: v.Maintenance, Isolated: v.Isolated}
	for _, n := range v.Nodes {
		view.Nodes = append(view.Nodes, engine.NodeView(n))
	}
	return view
}
