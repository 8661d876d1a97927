package gossip

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/replicate"
)

// Charter is what a cluster's etcd was founded on. etcd holds little but the
// record, so one that cannot be trusted is replaced, under a new charter, and
// never mended. A charter is not changed once it has been shared.
type Charter struct {
	Cluster    string     `json:"cluster"`
	Generation Generation `json:"generation"`
	// Refounded counts the etcds that this generation has replaced, by rule 9.
	Refounded uint64 `json:"refounded"`
	// Prefix is where the cluster's keys are in an external etcd. It never changes,
	// and is empty if the nodes run their own.
	Prefix string `json:"prefix,omitempty"`
	// Founders are this etcd's first members.
	Founders replicate.Set `json:"founders"`
	// First stands for the home volume's record until a swap stores one.
	First replicate.Record `json:"first"`
	// Roster does the same for the roster.
	Roster *Roster `json:"roster"`
}

// Generation changes when an operator revives a cluster, by rule 10.
type Generation struct {
	// Number is 1 for a cluster that was never revived.
	Number uint64 `json:"number"`
	// ID tells apart two revivals that did not know of each other.
	ID string `json:"id,omitempty"`
	// By is the node that was revived.
	By string `json:"by,omitempty"`
}

// Etcd names the charter's etcd. It is empty for a blank node's nil charter.
func (c *Charter) Etcd() string {
	if c == nil {
		return ""
	}
	return fmt.Sprintf("%s-%d%s-%d", c.Cluster, c.Generation.Number, c.Generation.ID, c.Refounded)
}

// External reports whether the nodes run no etcd of their own.
func (c *Charter) External() bool { return c != nil && c.Prefix != "" }

// Follows reports whether c is a later charter than another of the same cluster.
func (c *Charter) Follows(other *Charter) bool {
	return cmp.Or(cmp.Compare(c.Generation.Number, other.Generation.Number), cmp.Compare(c.Refounded, other.Refounded)) > 0
}

// Names reports whether a set has a disk of the given node, its present one or not.
func Names(set replicate.Set, node string) bool {
	return slices.ContainsFunc(set, func(m replicate.Member) bool { return m.Node == node })
}
