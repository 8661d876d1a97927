// Package promise holds a release to what programs may rely on: the Go API with its JSON names,
// commands and flags, configuration keys, routes and metrics. Each has a file in records, with a line for each item.
package promise

import (
	"embed"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

//go:embed records
var records embed.FS

// Keep fails the test unless the record lists exactly what is present.
func Keep(t *testing.T, record string, present []string) {
	t.Helper()
	text, err := records.ReadFile("records/" + record)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	if gone := without(promised, present); gone != "" {
		t.Errorf("a release has promised these, so bring them back:\n%s", gone)
	}
	if added := without(present, promised); added != "" {
		t.Errorf("these are new; hide them, or promise them for good in test/promise/records/%s:\n%s", record, added)
	}
}

func without(lines, others []string) string {
	rest := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
	slices.Sort(rest)
	return strings.Join(slices.Compact(rest), "\n")
}

// Commands lists the visible commands, arguments and flags at and below a node of a command line.
func Commands(node *kong.Node) []string {
	if node.Hidden {
		return nil
	}
	path := node.Name
	for above := node.Parent; above != nil; above = above.Parent {
		path = above.Name + " " + path
	}
	lines := []string{path}
	for _, alias := range node.Aliases {
		lines = append(lines, path+", or "+alias)
	}
	arguments := path
	for _, argument := range node.Positional {
		arguments += " " + argument.Summary()
		lines = append(lines, arguments)
	}
	for _, flag := range node.Flags {
		lines = append(lines, spellings(path, flag)...)
	}
	for _, child := range node.Children {
		lines = append(lines, Commands(child)...)
	}
	return lines
}

func spellings(command string, flag *kong.Flag) (lines []string) {
	value := " VALUE"
	if flag.IsBool() {
		value = ""
	}
	for _, name := range append([]string{flag.Name}, flag.Aliases...) {
		lines = append(lines, command+" --"+name+value)
	}
	if flag.Short != 0 {
		lines = append(lines, command+" -"+string(flag.Short)+value)
	}
	for _, variable := range flag.Envs {
		lines = append(lines, command+" $"+variable)
	}
	return lines
}
