// Package custody decides what the active does about another node that may still
// be running the managed resources, and says why. Its functions are pure.
package custody

import (
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/agent/internal/etcd"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

// Case is what the holder of the newest epoch knows about one such node.
type Case struct {
	gossip.View
	Holder etcd.Holder
	// SeenFor is how long ago this node, after its own swap, first saw the entry at this revision.
	SeenFor time.Duration
	// Patience is how long a node that is heard may take to stop them.
	Patience time.Duration
	// Grace is how long a host that refuses connections is given to start a new daemon, before a device is used.
	Grace     time.Duration
	HasDevice bool

	// These are about this node's attempts since it saw the entry. Failure is the last one's.
	Fencing, ConfirmedOff bool
	Failure               error
}

// Act is what to do next.
type Act int

const (
	Wait Act = iota
	// Fence is to fence the node, or to go on doing so.
	Fence
	// Unlist is to take the node off the list.
	Unlist
)

// Verdict is the answer to a Case.
type Verdict struct {
	Act    Act
	Reason string
	// Blocked is a warning that names the next command. It is empty if the wait will end by itself.
	Blocked string
}

// GoneAfter is how long after a successor's swap a node is sure to have been reset.
// It may decide to feed its watchdog until a lease has passed, and a pause can put off the
// feed itself for up to one time-out. Its daemon may die up to another later, which Linux
// counts as a feed too. A tenth is added for drifting clocks.
func GoneAfter(lease, watchdog time.Duration) time.Duration {
	return (lease + 3*watchdog) * 11 / 10
}

// Judge is called only while this node's lease is fresh.
func Judge(c Case) Verdict {
	name, peer := c.Holder.Node, c.Peer(c.Holder.Node)
	heard, watched := peer.Contact == gossip.Heard, c.Holder.GoneAfter > 0
	symptom := "it is not heard"
	if heard {
		symptom = "it has not stopped the managed resources in time"
		if peer.Report.Custody.Stuck != "" {
			symptom = peer.Report.Custody.Stuck
		}
	}
	// cannot is the verdict when this node will not switch the power, and next is a command that does.
	cannot := func(why, next string) Verdict {
		if watched && c.SeenFor < c.Holder.GoneAfter {
			return Verdict{Reason: fmt.Sprintf("waiting %s for the watchdog of %s to reset it, since %s and %s", c.Holder.GoneAfter.Round(time.Second), name, symptom, why)}
		}
		return Verdict{
			Reason:  fmt.Sprintf("waiting for %s to be fenced, since %s", name, symptom),
			Blocked: fmt.Sprintf("%s may still be running the managed resources, and %s: %sturn it off yourself and run agentctl fence --confirm %[1]s", name, why, next),
		}
	}
	byCommand := ""
	if c.HasDevice {
		byCommand = fmt.Sprintf("run agentctl fence %s, or ", name)
	}
	fencer, othersFence := c.Find(func(r gossip.Report) bool { return slices.Contains(r.Custody.Fencing, name) })

	switch {
	case c.ConfirmedOff:
		return Verdict{Act: Unlist, Reason: name + " is confirmed off"}
	case watched && c.SeenFor >= c.Holder.GoneAfter && !heard: // one that is heard can speak for itself
		return Verdict{Act: Unlist, Reason: fmt.Sprintf("the watchdog of %s has had %s to reset it", name, c.Holder.GoneAfter)}
	case heard && peer.Report.Custody.Stuck == "" && c.SeenFor < c.Patience:
		return Verdict{Reason: fmt.Sprintf("waiting for %s to stop the managed resources", name)}
	case peer.Name != "" && peer.Contact == gossip.Unknown && !c.Fencing:
		return Verdict{Reason: "listening for " + name + ", which may be running the managed resources"}
	case othersFence && !c.Fencing:
		return Verdict{Reason: fmt.Sprintf("waiting for %s to fence %s", fencer.Member.Node, name)}
	case !c.HasDevice:
		return cannot("no device can fence it", "")
	case c.InMaintenance():
		return cannot("nothing is fenced during maintenance", byCommand)
	case c.Holder.Epoch == 0 && !c.HasQuorum(): // a revived node has an etcd of its own, and so a lease that proves nothing
		return cannot("a node without a majority fences nobody unasked", byCommand)
	case c.Failure != nil:
		verdict := cannot(fmt.Sprintf("fencing it has failed (%v)", c.Failure), "mend the device, which is tried again, or ")
		verdict.Act = Fence
		return verdict
	case peer.Contact == gossip.Refusing && c.SeenFor < c.Grace && !c.Fencing:
		return Verdict{Reason: fmt.Sprintf("waiting %s for a new daemon on %s, whose host is up, before fencing it", c.Grace, name)}
	}
	return Verdict{Act: Fence, Reason: fmt.Sprintf("fencing %s, since %s", name, symptom)}
}
