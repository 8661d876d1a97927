package render

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/broker/admin"
)

// Mode is the mode, how far the queues have followed it, and what holds them up.
func Mode(state admin.ModeState, heldUp []string) string {
	text := modeCounts(state)
	for _, why := range heldUp {
		text += "held up: " + Escape(why) + "\n"
	}
	for _, queue := range state.Ailing {
		if !slices.Contains(heldUp, queue) {
			text += "warning: " + Escape(queue) + "\n"
		}
	}
	return text
}

func modeCounts(state admin.ModeState) string {
	text := "mode: " + Escape(string(state.Mode))
	if state.Mode == admin.ActiveActive || state.Mirrored+state.Moving > 0 {
		text += fmt.Sprintf("   mirrored queues: %d   moving: %d   unsynchronised: %d   down: %d", state.Mirrored, state.Moving, state.Unsynchronised, state.Down)
	}
	if len(state.Masters) > 0 {
		text += "\nmasters: " + Masters(state.Masters)
	}
	return text + "\n"
}

// Masters is how many queues each node serves, on one line.
func Masters(counts map[string]int) string {
	var parts []string
	for _, node := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s %d", Escape(node), counts[node]))
	}
	return strings.Join(parts, "   ")
}

// FewerCopies is a table of the queues that a change of mode leaves on fewer disks.
func FewerCopies(queues []admin.FewerCopies) string {
	if len(queues) == 0 {
		return "No queue would end with fewer copies.\n"
	}
	rows := [][]string{{"VHOST", "QUEUE", "POLICY", "COPIES NOW", "THEN"}}
	for _, q := range queues {
		rows = append(rows, []string{cell(q.Vhost), cell(q.Queue), cell(q.Policy), strconv.Itoa(q.Now), strconv.Itoa(q.Then)})
	}
	return Table(rows, true)
}

// Moves is a table of changes of master.
func Moves(moves []admin.Move) string {
	if len(moves) == 0 {
		return "No move would spread the masters more evenly.\n"
	}
	rows := [][]string{{"VHOST", "QUEUE", "FROM", "TO"}}
	for _, move := range moves {
		rows = append(rows, []string{cell(move.Vhost), cell(move.Queue), cell(move.From), cell(move.To)})
	}
	return Table(rows, true)
}

// Syncs is how far each mirror's copy has come, on one line.
func Syncs(syncs map[string]admin.Sync) string {
	var parts []string
	for _, node := range slices.Sorted(maps.Keys(syncs)) {
		sync := syncs[node]
		part := Escape(node) + " has " + share(sync.DoneBytes, sync.TotalBytes)
		if sync.BytesPerSecond > 0 {
			part += " at " + size(sync.BytesPerSecond) + "/s"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}
