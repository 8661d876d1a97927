package shareddisk

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// fenceCommand is the agentctl command that DRBD must call before it goes on without a peer.
const fenceCommand = "drbd_fence_peer"

const (
	primary    = "Primary"
	upToDate   = "UpToDate"
	consistent = "Consistent"
)

// drbdState is zero for a resource that is down.
type drbdState struct {
	role, disk     string
	volumes, minor int
	hasPrimaryPeer bool
	// frozen is set while writes wait for the fence-peer handler, or that has failed.
	frozen bool
	// current has the node ids of the peers that get every write before it completes.
	current []string
}

// parseEvents reads drbdsetup events2 --now, which both versions have.
func parseEvents(events, resource string) (state drbdState, err error) {
	for line := range strings.Lines(events) {
		words := strings.Fields(line)
		if slices.Equal(words, []string{"exists", "-"}) {
			return state, nil
		}
		fields := map[string]string{}
		for _, word := range words {
			key, value, _ := strings.Cut(word, ":")
			fields[key] = value
		}
		if len(words) < 2 || words[0] != "exists" || fields["name"] != resource {
			continue
		}
		switch words[1] {
		case "resource":
			state.role, state.frozen = fields["role"], slices.Contains(strings.Split(fields["suspended"], ","), "fencing")
		case "connection":
			state.hasPrimaryPeer = state.hasPrimaryPeer || fields["connection"] == "Connected" && fields["role"] == primary
		case "device":
			state.volumes, state.disk = state.volumes+1, fields["disk"]
			if state.minor, err = strconv.Atoi(fields["minor"]); err != nil {
				return drbdState{}, fmt.Errorf("drbdsetup events2 names no minor in %.200q", line)
			}
		case "peer-device":
			// An online verification goes on replicating.
			if fields["peer-disk"] == upToDate && slices.Contains([]string{"Established", "VerifyS", "VerifyT"}, fields["replication"]) {
				state.current = append(state.current, fields["peer-node-id"])
			}
		}
	}
	return drbdState{}, fmt.Errorf("drbdsetup events2 did not finish its list: %.200q", events)
}

// promotable takes a Consistent disk only on trust. DRBD 9 calls a disk that when it loses
// its primary, but so do both versions when one is attached, after missing who knows what.
func (s drbdState) promotable(resource string, trustConsistent bool) error {
	switch {
	case s.role == "":
		return fmt.Errorf("the DRBD resource %s is not up; run drbdadm up %[1]s", resource)
	case s.volumes != 1:
		return fmt.Errorf("the DRBD resource %s has %d volumes; give Warren a resource with one", resource, s.volumes)
	case s.disk == upToDate || s.disk == consistent && trustConsistent:
		return nil
	case s.disk == consistent:
		return errors.New("its DRBD disk is Consistent, and has not met its peer since it was attached; bring that back or, if it is lost, see agentctl failover --force")
	}
	return fmt.Errorf("its DRBD disk is %s; see drbdadm status %s", s.disk, resource)
}

var statement = regexp.MustCompile(`(?m)^\s*([\w-]+)(?:[ \t]+("(?:[^"\\]|\\.)*"|[^;{}\n]*))?;`)

// valuesOf lists each value of a key in DRBD's configuration language, in whichever section.
func valuesOf(key, text string) (values []string) {
	for _, found := range statement.FindAllStringSubmatch(text, -1) {
		if found[1] == key {
			values = append(values, strings.Trim(found[2], `" `))
		}
	}
	return values
}

// nodeID is what peers call this node. DRBD 8 has no ids, and calls its one peer 0.
func nodeID(inForce string) string { return append(valuesOf("node-id", inForce), "0")[0] }

// handler is agentctl and nothing after it, since the shell's exit status is the answer.
var handler = regexp.MustCompile(`^(exec )?[^\s;|&]*agentctl( --config[ =][^\s;|&]+)? ` + fenceCommand + `$`)

// checkSettings takes what drbdsetup show prints, and drbdadm dump, since the kernel knows no handlers.
// Together they make a primary hold every write back from the loss of a peer until Warren has recorded it.
func checkSettings(resource, inForce, file string) error {
	others := func(key, wanted string) bool {
		return slices.ContainsFunc(valuesOf(key, inForce), func(value string) bool { return value != wanted })
	}
	var mend string
	switch handlers := valuesOf("fence-peer", file); {
	case others("protocol", "C"):
		mend = "protocol C"
	case others("allow-two-primaries", "no"):
		mend = "allow-two-primaries no"
	case others("fencing", "resource-and-stonith") || valuesOf("fencing", inForce) == nil:
		mend = "fencing resource-and-stonith"
	case handlers == nil || !handler.MatchString(handlers[len(handlers)-1]):
		mend = fmt.Sprintf(`handlers { fence-peer "/usr/bin/agentctl %s"; } in its own section`, fenceCommand)
	default:
		return nil
	}
	return fmt.Errorf("the DRBD resource %s could lose confirmed messages; give it %s, and run drbdadm adjust %[1]s", resource, mend)
}
