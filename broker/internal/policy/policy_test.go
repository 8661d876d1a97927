package policy

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/warrenmq/warren/broker/internal/store"
)

type spec struct {
	name, pattern, applyTo, definition string
	priority                           int64
	operator                           bool
}

func (s spec) compile(t *testing.T) (*Policy, error) {
	var definition map[string]any
	if err := json.Unmarshal([]byte(s.definition), &definition); err != nil {
		t.Fatal(err)
	}
	stored, err := Encode(definition)
	if err != nil {
		return nil, err
	}
	if s.applyTo == "" {
		s.applyTo = "all"
	}
	return Compile(store.Policy{
		PolicyName: store.PolicyName{Name: s.name, Operator: s.operator},
		Pattern:    s.pattern, ApplyTo: s.applyTo, Priority: s.priority, Definition: stored,
	})
}

func applied(t *testing.T, name string, target Target, specs ...spec) Applied {
	var set *Set
	for _, s := range specs {
		p, err := s.compile(t)
		if err != nil {
			t.Fatal(err)
		}
		set = set.With(p)
	}
	matches, err := set.Match(name)
	if err != nil {
		t.Fatal(err)
	}
	return matches.For(target)
}

func TestWhatIsWrongIsNamed(t *testing.T) {
	for _, c := range []struct {
		spec
		want string
	}{
		{spec{definition: `{}`}, "the definition is empty"},
		{spec{definition: `{"expires":1}`, pattern: "*"}, "the pattern is not valid"},
		{spec{definition: `{"expires":1}`, applyTo: "queue"}, `apply-to is "queue": use "all", `},
		{spec{definition: `{"max-priority":5}`}, `"max-priority" is not a recognised policy setting`},
		{spec{definition: `{"x-expires":5}`}, "leave out the x-"},
		{spec{definition: `{"expires":0}`}, "expires is 0: it must be a whole number, 1 or more"},
		{spec{definition: `{"message-ttl":"5"}`}, `message-ttl is "5"`},
		{spec{definition: `{"message-ttl":1.5}`}, "message-ttl is 1.5"},
		{spec{definition: `{"overflow":{"a":[null]}}`}, `"drop-head", "reject-publish" or "reject-publish-dlx"`},
		{spec{definition: `{"dead-letter-exchange":"` + strings.Repeat("x", 256) + `"}`}, "at most 255 bytes"},
		{spec{definition: `{"dead-letter-exchange":"x"}`, operator: true}, "not allowed in an operator policy"},
		{spec{definition: `{"ha-sync-mode":"automatic"}`}, "ha-sync-mode needs ha-mode"},
		{spec{definition: `{"ha-mode":"all","ha-params":2}`}, "takes no ha-params"},
		{spec{definition: `{"ha-mode":"exactly"}`}, "the number of copies"},
		{spec{definition: `{"ha-mode":"nodes","ha-params":["a",1]}`}, "node names"},
		{spec{definition: `{"federation-upstream":"a","federation-upstream-set":"all"}`}, "keep one"},
	} {
		if _, err := c.compile(t); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", c.definition, err, c.want)
		}
	}
}

func TestTheHighestPolicyThatSuitsApplies(t *testing.T) {
	policies := []spec{
		{name: "z-tie", priority: -1, definition: `{"expires":1}`},
		{name: "fallback", priority: -1, definition: `{"expires":1}`},
		{name: "mirrored", pattern: "^ha", priority: 2, applyTo: "queues", definition: `{"ha-mode":"all","max-length":1}`},
		{name: "limited", pattern: "jobs", priority: 3, applyTo: "queues", definition: `{"delivery-limit":1}`},
		{name: "classic", pattern: "^c$", applyTo: "classic_queues", definition: `{"expires":1}`},
		{name: "exchanges", pattern: "^c$", applyTo: "exchanges", definition: `{"alternate-exchange":"x"}`},
	}
	for name, want := range map[string]string{
		"ha.jobs": "fallback mirrored limited",
		"ha":      "fallback mirrored fallback",
		"c":       "exchanges classic fallback",
	} {
		var got []string
		for _, target := range []Target{Exchange, ClassicQueue, QuorumQueue} {
			got = append(got, applied(t, name, target, policies...).Policy)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", name, got, want)
		}
	}
}

func TestAnOperatorPolicyIsMergedIn(t *testing.T) {
	for _, c := range []struct {
		target                 Target
		users, operators, want string
	}{
		{ClassicQueue, `{"expires":5,"max-length":1,"queue-mode":"lazy"}`, `{"expires":2,"max-length":9,"message-ttl":0}`, `{"expires":2,"max-length":1,"message-ttl":0,"queue-mode":"lazy"}`},
		{ClassicQueue, `{"overflow":"drop-head"}`, `{"overflow":"reject-publish"}`, `{"overflow":"reject-publish"}`},
		{QuorumQueue, `{"delivery-limit":-1}`, `{"delivery-limit":4}`, `{"delivery-limit":4}`},
		{ClassicQueue, `{"ha-mode":"all"}`, `{"ha-mode":"exactly","ha-params":2}`, `{"ha-mode":"all"}`},
		{ClassicQueue, `{"ha-mode":"exactly","ha-params":3}`, `{"ha-mode":"exactly","ha-params":2}`, `{"ha-mode":"exactly","ha-params":3}`},
		{ClassicQueue, `{"ha-mode":"nodes","ha-params":["a"]}`, `{"ha-mode":"exactly","ha-params":2}`, `{"ha-mode":"exactly","ha-params":2}`},
		{Exchange, `{"alternate-exchange":"x"}`, `{"expires":1}`, `{"alternate-exchange":"x"}`},
	} {
		got := applied(t, "q", c.target, spec{name: "p", definition: c.users}, spec{name: "p", definition: c.operators, operator: true})
		if asJSON(got.Definition) != c.want {
			t.Errorf("%s under %s: got %v", c.users, c.operators, got.Definition)
		}
	}
}
