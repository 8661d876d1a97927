package fence

import (
	"context"
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// metadata is what an agent says of itself. One that says nothing is taken to
// offer every action and to know every option, so it is spared no confirmation.
type metadata struct {
	Parameters []parameter `xml:"parameters>parameter"`
	Actions    []action    `xml:"actions>action"`
}

type parameter struct {
	Name string `xml:"name,attr"`
}

type action struct {
	Name string `xml:"name,attr"`
	// OnTarget is set for an action that only the fenced node itself can take.
	OnTarget bool `xml:"on_target,attr"`
}

func (d Device) describe(ctx context.Context) (described metadata) {
	d.Options = nil
	text, err := d.run(ctx, "metadata")
	if err != nil || xml.Unmarshal(text, &described) != nil {
		return metadata{}
	}
	return described
}

func (m metadata) offers(name string) bool {
	return len(m.Actions) == 0 || slices.Contains(m.Actions, action{Name: name})
}

// switchesPower is false for an agent that closes a port or ends a reservation, which cannot reboot a node.
func (m metadata) switchesPower() bool { return m.offers("on") && m.offers("reboot") }

// checkOptions finds a misspelt name, which the agent would ignore.
func (m metadata) checkOptions(options map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		known := slices.Contains(m.Parameters, parameter{name}) || slices.Contains(m.Parameters, parameter{strings.ReplaceAll(name, "-", "_")})
		if !known && len(m.Parameters) > 0 && name != "nodename" { // which every agent must accept
			return fmt.Errorf("the agent has no option %q; its manual page lists them under STDIN PARAMETERS", name)
		}
	}
	return nil
}
