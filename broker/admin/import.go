package admin

import (
	"fmt"
	"slices"
	"strings"
)

// Definitions are all that a broker has but its messages and its clients.
// Package definitions reads and writes them in RabbitMQ's format.
type Definitions struct {
	Users                      []DefinedUser
	Vhosts                     []Vhost
	Permissions                []Permission
	TopicPermissions           []TopicPermission
	GlobalParameters           []GlobalParameter
	Parameters                 []Parameter
	Policies, OperatorPolicies []Policy
	Exchanges                  []Exchange
	Queues                     []DefinedQueue
	Bindings                   []Binding
	// Findings came up when these were read. An import counts them among its own.
	Findings []Finding
}

// DefinedUser is a user with their limits. With neither a Hash nor Plain, one who exists keeps their password.
type DefinedUser struct {
	User
	// Plain is a password that has yet to be hashed.
	Plain  string
	Limits Limits
}

// DefinedQueue is a queue whose Type may be given apart from its arguments.
type DefinedQueue struct {
	QueueDeclaration
	Type string
}

// BootImportParameter is the global parameter in which a cluster remembers what its nodes have imported at boot.
const BootImportParameter = "imported_definition_hash_value"

// Section is a kind of definition.
type Section string

// The sections.
const (
	UserSection            Section = "user"
	VhostSection           Section = "vhost"
	PermissionSection      Section = "permission"
	TopicPermissionSection Section = "topic permission"
	GlobalParameterSection Section = "global parameter"
	ParameterSection       Section = "parameter"
	PolicySection          Section = "policy"
	OperatorPolicySection  Section = "operator policy"
	ExchangeSection        Section = "exchange"
	QueueSection           Section = "queue"
	BindingSection         Section = "binding"
)

// Item names a definition. A permission has its user's name, and a binding one made of its ends and its key.
type Item struct {
	Section Section `json:"kind,omitempty"`
	Vhost   string  `json:"vhost,omitempty"`
	Name    string  `json:"name,omitempty"`
}

// BindingItem names a binding.
func BindingItem(b Binding) Item {
	return Item{BindingSection, b.Vhost, fmt.Sprintf("from '%.255s' to %.10s '%.255s' with key '%.255s'", b.Source, b.DestinationType, b.Destination, b.RoutingKey)}
}

func (i Item) String() string {
	text := string(i.Section)
	switch {
	case i.Name == "":
	case i.Section == BindingSection:
		text += " " + i.Name
	case i.Section == PermissionSection || i.Section == TopicPermissionSection:
		text += fmt.Sprintf(" of user '%.255s'", i.Name)
	default:
		text += fmt.Sprintf(" '%.255s'", i.Name)
	}
	if i.Vhost != "" {
		text += fmt.Sprintf(" in vhost '%.255s'", i.Vhost)
	}
	return text
}

// Severity says what a finding does to an import.
type Severity string

// The severities.
const (
	// Wrong stops the import.
	Wrong Severity = "error"
	// Unsupported stops it too, unless such items are to be skipped.
	Unsupported Severity = "unsupported"
	Warning     Severity = "warning"
)

// Finding is something to know about an item, or with none about the whole. Its Reason has the cause and the fix.
type Finding struct {
	Severity Severity `json:"severity"`
	Item
	Reason string `json:"reason"`
}

func (f Finding) String() string {
	if f.Section == "" {
		return f.Reason
	}
	return f.Item.String() + ": " + f.Reason
}

// ImportOptions are an operator's choices.
type ImportOptions struct {
	DryRun          bool
	SkipUnsupported bool
}

// Tally counts the items of a section by what becomes of them.
type Tally struct {
	Section   Section `json:"kind"`
	Added     int     `json:"added"`
	Changed   int     `json:"changed"`
	Unchanged int     `json:"unchanged"`
	Skipped   int     `json:"skipped"`
}

// ImportReport is what an import has done or, unless it is Applied, would do.
type ImportReport struct {
	Applied bool `json:"applied"`
	// Refused is set if the findings stop the import.
	Refused  bool      `json:"refused"`
	Tallies  []Tally   `json:"counts"`
	Added    []Item    `json:"added"`
	Changed  []Item    `json:"changed"`
	Findings []Finding `json:"findings"`
}

// Has reports whether there is a finding of that severity.
func (r ImportReport) Has(severity Severity) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Severity == severity })
}

// Faults names up to so many of the items that are wrong or unsupported, and counts the rest.
func (r ImportReport) Faults(most int) string {
	var named []string
	more := 0
	for _, severity := range []Severity{Wrong, Unsupported} {
		for _, f := range r.Findings {
			switch {
			case f.Severity != severity:
			case len(named) < most:
				named = append(named, f.String())
			default:
				more++
			}
		}
	}
	if more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(named, ". ")
}
