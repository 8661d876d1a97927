package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// key is what may be in a definition.
type key struct {
	values values
	// skips are the queues that ignore a whole policy if it has this key.
	skips Target
	// operator settles a key that both policies have. It is nil if an operator policy may not have it.
	operator func(users, operators any) any
}

var keys = map[string]key{
	"alternate-exchange":      {values: shortText},
	"dead-letter-exchange":    {values: shortText},
	"dead-letter-routing-key": {values: shortText},
	"dead-letter-strategy":    {values: oneOf("at-most-once", "at-least-once"), skips: ClassicQueue},
	"message-ttl":             {values: atLeast(0), operator: smaller},
	"expires":                 {values: atLeast(1), operator: smaller},
	"max-length":              {values: atLeast(0), operator: smaller},
	"max-length-bytes":        {values: atLeast(0), operator: smaller},
	"overflow":                {values: oneOf("drop-head", "reject-publish", "reject-publish-dlx"), operator: overrides},
	"delivery-limit":          {values: atLeast(-1), skips: ClassicQueue, operator: stricterLimit},
	"consumer-timeout":        {values: atLeast(0)},

	"message-deduplication": {values: oneOf(true, false)},
	"deduplication-key":     {values: oneOf("header", "message_id")},
	"cache-ttl":             {values: atLeast(1)},
	"cache-size":            {values: atLeast(1)},

	"queue-mode":           {values: oneOf("default", "lazy"), skips: QuorumQueue},
	"queue-version":        {values: oneOf[int64](1, 2), operator: overrides},
	"max-in-memory-length": {values: atLeast(0), skips: ClassicQueue, operator: smaller},
	"max-in-memory-bytes":  {values: atLeast(0), skips: ClassicQueue, operator: smaller},
	"target-group-size":    {values: atLeast(1), skips: ClassicQueue, operator: larger},

	"ha-mode":                {values: oneOf(mirroringModes...), skips: QuorumQueue, operator: overrides},
	"ha-params":              {values: values{"a number or a list of node names", func(any) bool { return true }}, skips: QuorumQueue, operator: overrides},
	"ha-sync-mode":           {values: oneOf("manual", "automatic"), skips: QuorumQueue, operator: overrides},
	"ha-sync-batch-size":     {values: atLeast(1), skips: QuorumQueue},
	"ha-promote-on-shutdown": {values: oneOf("when-synced", "always"), skips: QuorumQueue},
	"ha-promote-on-failure":  {values: oneOf("when-synced", "always"), skips: QuorumQueue},
	"queue-master-locator":   {values: oneOf("client-local", "min-masters", "random"), skips: QuorumQueue},
	"queue-leader-locator":   {values: oneOf("client-local", "balanced", "random", "least-leaders"), skips: ClassicQueue},

	"federation-upstream":     {values: shortText},
	"federation-upstream-set": {values: shortText},

	"max-age":                       {values: age, skips: ClassicQueue | QuorumQueue},
	"initial-cluster-size":          {values: atLeast(0), skips: ClassicQueue | QuorumQueue},
	"stream-max-segment-size-bytes": {values: atLeast(0), skips: ClassicQueue | QuorumQueue},
	"stream-filter-size-bytes":      {values: atLeast(16), skips: ClassicQueue | QuorumQueue},
}

// values is those that a key takes.
type values struct {
	described string
	include   func(any) bool
}

var (
	shortText = values{"a string of at most 255 bytes", func(v any) bool { s, ok := v.(string); return ok && len(s) <= 255 }}

	ageSyntax = regexp.MustCompile(`^[0-9]+[YMDhms]$`)
	age       = values{`an age such as "7D"`, func(v any) bool { s, _ := v.(string); return ageSyntax.MatchString(s) }}
)

func atLeast(least int64) values {
	return values{fmt.Sprintf("a whole number, %d or more", least), func(v any) bool { n, ok := v.(int64); return ok && n >= least }}
}

func oneOf[T comparable](choices ...T) values {
	return values{either(choices), func(v any) bool { choice, ok := v.(T); return ok && slices.Contains(choices, choice) }}
}

func either[T any](choices []T) string {
	var texts []string
	for _, choice := range choices {
		texts = append(texts, asJSON(choice))
	}
	last := len(texts) - 1
	return strings.Join(texts[:last], ", ") + " or " + texts[last]
}

func asJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		return fmt.Sprint(value)
	}
	return string(text)
}

func check(definition wire.Table, operator bool) error {
	if len(definition) == 0 {
		return errors.New("the definition is empty: give it a key, such as max-length")
	}
	for _, name := range slices.Sorted(maps.Keys(definition)) {
		k, known := keys[name]
		_, isArgument := keys[strings.TrimPrefix(name, "x-")]
		switch {
		case !known && isArgument:
			return fmt.Errorf("%q is not a recognised policy setting: leave out the x-", name)
		case !known:
			return fmt.Errorf("%q is not a recognised policy setting: use %s", name, either(slices.Sorted(maps.Keys(keys))))
		case operator && k.operator == nil:
			return fmt.Errorf("%q is not allowed in an operator policy: put it in a policy", name)
		case !k.values.include(definition[name]):
			return fmt.Errorf("%s is %s: it must be %s", name, asJSON(definition[name]), k.values.described)
		case strings.HasPrefix(name, "ha-") && definition["ha-mode"] == nil:
			return fmt.Errorf("%s needs ha-mode: add it", name)
		}
	}
	if definition["federation-upstream"] != nil && definition["federation-upstream-set"] != nil {
		return errors.New("federation-upstream and federation-upstream-set exclude each other: keep one")
	}
	return checkMirroring(definition)
}

func checkMirroring(definition wire.Table) error {
	params, given := definition["ha-params"]
	nodes, _ := params.([]any)
	switch mode := definition["ha-mode"]; {
	case mode == "all" && given:
		return errors.New(`ha-mode "all" takes no ha-params: leave them out`)
	case mode == "exactly" && !atLeast(1).include(params):
		return errors.New(`ha-mode "exactly" needs ha-params: the number of copies, 1 or more`)
	case mode == "nodes" && (len(nodes) == 0 || slices.ContainsFunc(nodes, func(node any) bool { return !shortText.include(node) })):
		return errors.New(`ha-mode "nodes" needs ha-params: a list of one or more node names`)
	}
	return nil
}
