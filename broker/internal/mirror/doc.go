// Package mirror keeps a node's copies of the mirrored queues' volumes. It opens
// those that home lists for the node, links them to their peers, replays them, and
// runs a master on each that home has appointed it to.
//
// The copies outlast the node's front, so that a change of home's primary takes none out of its set.
//
// Start at [Copies.Run]. It keeps a replica for each volume, which is a follower except during a
// term, when it is the master.
package mirror
