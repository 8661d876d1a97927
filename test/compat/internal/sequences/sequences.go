// Package sequences makes seeded random steps for package differential.
//
// Each theme draws on a few names, so that steps collide. None sets up a race
// whose outcome RabbitMQ leaves open, such as two queues that compete for one
// shared prefetch, or a TTL that may run out during the sequence. They also keep
// clear of the differences in docs/compatibility.md that no rewrite can hide.
package sequences

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

const stepsPerSequence = 40

// Theme is a family of sequences.
type Theme struct {
	Name string
	// moves writes the opening steps, and returns the choices for the rest.
	moves func(*writer) []move
}

// Themes lists them all.
var Themes = []Theme{
	{"declarations", declarations},
	{"arguments", arguments},
	{"routing", routing},
	{"lifetimes", lifetimes},
	{"properties", properties},
	{"consumers", consumers},
	{"single-active", singleActive},
	{"prefetch", prefetch},
	{"transactions", transactions},
	{"limits", limits},
	{"dead-letters", deadLetters},
	{"quorum", quorum},
	{"reply-to", replyTo},
	{"policies", policies},
	{"permissions", permissions},
}

// Steps always gives the same steps for a seed.
func (t Theme) Steps(seed uint64) []string {
	w := &writer{Rand: rand.New(rand.NewPCG(seed, 0)), sources: make(map[string][]string)}
	var choices []func()
	for _, m := range t.moves(w) {
		choices = append(choices, slices.Repeat([]func(){m.write}, m.weight)...)
	}
	for opening := len(w.steps); len(w.steps) < opening+stepsPerSequence; {
		choices[w.IntN(len(choices))]()
	}
	return w.steps
}

type move struct {
	weight int
	write  func()
}

type writer struct {
	*rand.Rand
	steps    []string
	messages int
	tags     []consumerTag
	sources  map[string][]string
}

// step leaves out the fields that are empty.
func (w *writer) step(who, method string, fields ...string) {
	w.steps = append(w.steps, strings.TrimSpace(who+" "+method+" "+join(fields)))
}

func (w *writer) oneOf(choices ...string) string { return choices[w.IntN(len(choices))] }

// maybe returns one of the choices that many times in a hundred, and else nothing.
func (w *writer) maybe(percent int, choices ...string) string {
	if w.IntN(100) >= percent {
		return ""
	}
	return w.oneOf(choices...)
}

func (w *writer) flag(percent int, name string) string { return w.maybe(percent, name+"=true") }

func (w *writer) text(name string, choices ...string) string {
	return fmt.Sprintf("%s=%q", name, w.oneOf(choices...))
}

func (w *writer) number(name string, choices ...int) string {
	return fmt.Sprint(name, "=", choices[w.IntN(len(choices))])
}

// body tells each message from the others.
func (w *writer) body() string {
	w.messages++
	return fmt.Sprintf(`body="m%d"`, w.messages)
}

// table is nothing if it has no entries.
func table(name string, entries ...string) string {
	if join(entries) == "" {
		return ""
	}
	return name + "={" + join(entries) + "}"
}

func join(fields []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(fields), func(f string) bool { return f == "" }), ", ")
}
