package fence

import (
	"context"
	"encoding/xml"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// metadata is what an agent says of itself. One that says nothing is taken to
// offer every action and to know every option, so it is spared no confirmation.
type metadata struct {
	Parameters []parameter `xml:"parameters>parameter"`
	Actions    []action    `xml:"actions>action"`
}

type parameter struct {
	Name    string `xml:"name,attr"`
	Content struct {
		Type    string `xml:"type,attr"`
		Default string `xml:"default,attr"`
	} `xml:"content"`
}

type action struct {
	Name string `xml:"name,attr"`
	// OnTarget is set for an action that only the fenced node itself can take.
	OnTarget bool `xml:"on_target,attr"`
}

// knownAgents has a knownAgent for the path of each program that has described itself.
// It outlasts any Device, so that a fence can go by what an earlier check has read.
var knownAgents sync.Map

type knownAgent struct {
	metadata
	modified time.Time
}

// describe asks an agent until it has answered, and again only once its file has changed.
// A failure never displaces an answer, which says what options are safe to pass.
func (d Device) describe(ctx context.Context) metadata {
	program, err := d.Program()
	if err != nil {
		return metadata{}
	}
	kept, _ := knownAgents.Load(program)
	known, found := kept.(knownAgent)
	file, err := os.Stat(program)
	if err != nil || found && known.modified.Equal(file.ModTime()) {
		return known.metadata
	}

	d.Options = nil
	var described metadata
	if text, err := d.run(ctx, "metadata"); err != nil || xml.Unmarshal(text, &described) != nil {
		return known.metadata
	}
	knownAgents.Store(program, knownAgent{described, file.ModTime()})
	return described
}

func (m metadata) offers(name string) bool {
	return len(m.Actions) == 0 || slices.Contains(m.Actions, action{Name: name})
}

// switchesPower is false for an agent that closes a port or ends a reservation, which cannot reboot a node.
func (m metadata) switchesPower() bool { return m.offers("on") && m.offers("reboot") }

func (m metadata) parameter(name string) (found parameter, known bool) {
	at := slices.IndexFunc(m.Parameters, func(p parameter) bool { return p.Name == name || p.Name == strings.ReplaceAll(name, "-", "_") })
	if at < 0 {
		return found, false
	}
	return m.Parameters[at], true
}

func isOff(value string) bool {
	return slices.Contains([]string{"0", "no", "off", "false"}, strings.ToLower(value))
}

// withoutDisabledFlags leaves out a flag that is off by default and told to be off. Many
// agents take a flag's mere presence for "on", even that of ssl_insecure or missing_as_off.
func (d Device) withoutDisabledFlags(ctx context.Context) map[string]string {
	options, described := maps.Clone(d.Options), sync.OnceValue(func() metadata { return d.describe(ctx) })
	maps.DeleteFunc(options, func(name, value string) bool {
		if !isOff(value) {
			return false
		}
		p, _ := described().parameter(name)
		return p.Content.Type == "boolean" && (p.Content.Default == "" || isOff(p.Content.Default))
	})
	return options
}

// checkOptions finds a misspelt name, which the agent would ignore.
func (m metadata) checkOptions(options map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if _, known := m.parameter(name); !known && len(m.Parameters) > 0 && name != "nodename" { // which every agent must accept
			return fmt.Errorf("the agent has no option %q; its manual page lists them under STDIN PARAMETERS", name)
		}
	}
	return nil
}
