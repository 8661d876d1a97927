package resource

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
)

const (
	findsNothing   = "[ $1 = monitor ] && exit 7; exit 0"
	findsItRunning = "exit 0"
	lacksProgram   = "exit 5"
)

// groupOf has an agent for each script, named r0, r1 and so on, and keeps their last states.
func groupOf(t *testing.T, scripts ...string) (*Group, map[string]control.ResourceState) {
	t.Helper()
	var resources []config.Resource
	for i, script := range scripts {
		agent := filepath.Join(t.TempDir(), "agent")
		if err := os.WriteFile(agent, []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		resources = append(resources, config.Resource{Name: fmt.Sprint("r", i), Agent: agent, StartTimeout: time.Minute, StopTimeout: time.Minute, MonitorTimeout: time.Minute})
	}
	states := map[string]control.ResourceState{}
	return NewGroup(resources, func(text string) string { return text }, func(name string, to control.ResourceState) { states[name] = to }), states
}

func allowed() error { return nil }

func TestARefusedStopCountsOnlyIfTheAgentSeesNothingRunning(t *testing.T) {
	for script, stops := range map[string]bool{
		"[ $1 = monitor ] && exit 7; exit 4": true,
		"[ $1 = monitor ] && exit 7; exit 6": true,
		"[ $1 = monitor ] && exit 7; exit 1": false,
		"[ $1 = monitor ] && exit 0; exit 5": false,
		// The program is removed after the start.
		"[ -e $0.started ] && exit 5; [ $1 = start ] && touch $0.started || exit 7": false,
	} {
		group, _ := groupOf(t, script)
		_ = group.Start(t.Context(), allowed)
		if err := group.Stop(); (err == nil) != stops {
			t.Errorf("with %q the stop ended with %v", script, err)
		}
	}
}

func TestAnAgentThatLacksAProgramIsNotStarted(t *testing.T) {
	group, states := groupOf(t, findsNothing, lacksProgram)
	err := group.Start(t.Context(), allowed)
	if want := (map[string]control.ResourceState{"r0": control.ResourceStarted, "r1": control.ResourceFailed}); err == nil || !maps.Equal(states, want) {
		t.Errorf("the start ended with %v and %v", err, states)
	}
	if err := group.Stop(); err != nil || states["r1"] != control.ResourceStopped {
		t.Errorf("the stop ended with %v and %v", err, states)
	}
}

func TestOnlyAnEarlierResourceExcusesAProbeThatCannotLook(t *testing.T) {
	for _, c := range []struct {
		scripts   []string
		installed bool
		leftovers []string
	}{
		{[]string{lacksProgram}, false, []string{"r0"}},
		{[]string{findsNothing, lacksProgram}, true, nil},
		{[]string{findsNothing, lacksProgram, lacksProgram}, true, nil},
		{[]string{findsItRunning, lacksProgram}, false, []string{"r0", "r1"}},
		{[]string{findsNothing, findsItRunning, lacksProgram}, false, []string{"r1", "r2"}},
		{[]string{findsNothing, "exit 4"}, false, []string{"r1"}},
		{[]string{findsNothing, "exit 6"}, false, []string{"r1"}},
	} {
		group, _ := groupOf(t, c.scripts...)
		_, err := group.Installed(t.Context())
		leftovers := group.Probe()
		if (err == nil) != c.installed || !slices.Equal(leftovers, c.leftovers) {
			t.Errorf("%q: the check gave %v, and the probe found %v", c.scripts, err, leftovers)
		}
		if err := group.Stop(); (err == nil) != (c.leftovers == nil) {
			t.Errorf("%q: the stop ended with %v", c.scripts, err)
		}
	}
}
