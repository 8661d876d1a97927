package doctor

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/control"
)

// maxClockOffset is where times to live, and the order of the nodes' logs, begin to suffer.
const maxClockOffset = time.Second

// Examination is what one node has found by itself.
type Examination struct {
	Node     string     `json:"node"`
	Version  string     `json:"version"`
	Findings Findings   `json:"findings"`
	VIPs     []Sighting `json:"vips"`
	// Began and Ended are by the node's clock.
	Began time.Time `json:"began"`
	Ended time.Time `json:"ended"`

	// Asked and Answered are by the clock of the node that judges.
	Asked, Answered time.Time `json:"-"`
	// Trouble says why the node was not examined.
	Trouble error `json:"-"`
}

// Judge takes the status of the node that asked, and an Examination for each node.
func Judge(status control.Status, all []Examination) control.Diagnosis {
	var findings Findings
	var examined []Examination
	var unchecked []string
	for _, e := range all {
		if e.Trouble != nil {
			unchecked = append(unchecked, e.Node)
			findings = append(findings, Cluster.Fail(Run(e.Node, "agentctl doctor"), "%s could not be checked: %v", e.Node, e.Trouble)...)
		} else {
			findings, examined = append(findings, e.Findings...), append(examined, e)
		}
	}
	return Conclude(slices.Concat(findings, judgeStatus(status), judgeVersions(examined), judgeClocks(status.Node, examined), judgeVIPs(status.Active, examined, unchecked)))
}

func judgeStatus(status control.Status) (findings Findings) {
	watch := Run(status.Node, "agentctl status --watch")
	if !status.Quorum {
		findings = append(findings, Cluster.Fail(watch, "%s has no quorum: start the other nodes or, if they are lost for good, see agentctl failover --force", status.Node)...)
	}
	if status.Maintenance {
		findings = append(findings, Cluster.Warn(Run(status.Node, "agentctl maintenance off"), "maintenance is on, so no node would take over unasked")...)
	}
	for _, node := range status.Nodes {
		if status.Active == "" && node.Name == status.Node {
			findings = append(findings, Cluster.Fail(watch, "no node is active, and %s says: %s", node.Name, node.Reason)...)
		}
		if status.InSyncKnown && !node.InSync && node.Role == control.RolePassive {
			findings = append(findings, Cluster.Warn(watch, "%s is not in sync, so it cannot take over: %s", node.Name, node.Reason)...)
		}
	}
	for _, warning := range status.Warnings {
		findings = append(findings, Cluster.Warn(stepIn(warning, status), "%s", warning)...)
	}
	if findings == nil {
		return Cluster.Pass("%s is active, and every copy in touch is in sync", status.Active)
	}
	return findings
}

var advice = regexp.MustCompile(`\brun (agentctl [a-z_]+(?: --[a-z-]+| off\b)*)(?: (on )?([\w.-]*\w))?`)

// stepIn picks out the command that a warning advises, with the node that follows it.
func stepIn(warning string, status control.Status) Step {
	found := advice.FindStringSubmatch(warning)
	if found == nil || found[1] == "agentctl doctor" {
		return Run(status.Node, "agentctl status --watch")
	}
	command, on, word := found[1], found[2], found[3]
	switch {
	case !slices.ContainsFunc(status.Nodes, func(n control.NodeStatus) bool { return n.Name == word }):
		return Run("", command)
	case on != "":
		return Run(word, command)
	}
	return Run(status.Node, command, word)
}

func judgeVersions(examined []Examination) Findings {
	nodes := map[string][]string{}
	for _, e := range examined {
		nodes[e.Version] = append(nodes[e.Version], e.Node)
	}
	var groups []string
	var rarest []string
	for _, version := range slices.Sorted(maps.Keys(nodes)) {
		groups = append(groups, version+" on "+english.WordSeries(nodes[version], "and"))
		if rarest == nil || len(nodes[version]) < len(rarest) {
			rarest = nodes[version]
		}
	}
	if len(groups) > 1 {
		return Versions.Warn(Run(rarest[0], "warrend --version"), "the nodes run different versions (%s): install the same on all, and restart one at a time", strings.Join(groups, "; "))
	}
	return Versions.Pass("%s", strings.Join(groups, ""))
}

// judgeClocks counts only the offset that the time on the wire cannot explain.
func judgeClocks(self string, examined []Examination) (findings Findings) {
	for _, e := range examined {
		switch ahead, behind := e.Ended.Sub(e.Answered), e.Asked.Sub(e.Began); {
		case ahead > maxClockOffset:
			findings = append(findings, clockIsOff(e.Node, ahead, "ahead of", self)...)
		case behind > maxClockOffset:
			findings = append(findings, clockIsOff(e.Node, behind, "behind", self)...)
		}
	}
	if findings == nil && len(examined) > 1 {
		return Clocks.Pass("no clock was found over %s from that of %s", maxClockOffset, self)
	}
	return findings
}

func clockIsOff(node string, offset time.Duration, way, self string) Findings {
	return Clocks.Warn(Run(node, "timedatectl timesync-status"), "the clock of %s is %s %s that of %s, so messages expire early or late after a takeover",
		node, offset.Round(100*time.Millisecond), way, self)
}
