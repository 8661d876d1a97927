// Package agent runs one node: it finds its peers, takes part in the election,
// and starts and stops the volume, the broker and the floating addresses.
// docs/architecture.md has the rules that the comments cite by number.
//
// One goroutine takes the node from role to role. Read it first, from the top down:
//
//	Run                       agent.go      opens the node's parts, and closes them in reverse
//	  runLifecycle            lifecycle.go  founds or joins a cluster, and halts or leaves it
//	    runMember             lifecycle.go  starts etcd
//	      keepCopy            volume.go     opens the volume, and then alternates between:
//	        follow            passive.go    replays, and takes part in the election until it wins
//	        lead              active.go     serves one term, and hands over or stands down
//
// The other goroutines watch one thing each. They write what they find to the state in state.go, whose report
// rides on the heartbeats. The reports of all nodes make a view, and the decisions are pure functions of
// that, in internal/election, internal/membership and internal/custody. This package only acts on them.
//
// The files are grouped by their first word:
//
//	active, passive   the two roles
//	volume            the node's copy of the messages, and its disk
//	broker            the broker's configuration and ports, and what it and the cluster tell each other
//	etcd              the client, and the embedded member
//	roster            who belongs to the cluster: founding, joining, forgetting and moving
//	resources, fence  managed resources, and making sure that only one node runs them
//	shareddisk        a SAN or DRBD device in place of replication
//	api               the table of routes, logins and the audit trail
//	command           the daemon's side of one agentctl command
//	status            what operators are shown
package agent
