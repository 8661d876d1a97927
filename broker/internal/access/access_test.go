package access

import (
	"strconv"
	"strings"
	"testing"

	"github.com/warrenmq/warren/broker/internal/store"
)

func rightsOf(user string, p store.Permission, topic store.TopicPermission) *Rights {
	g := store.Grantee{Vhost: "/", User: user}
	return Of(&store.Catalog{
		Permissions:      map[store.Grantee]store.Permission{g: p},
		TopicPermissions: map[store.Grantee]map[string]store.TopicPermission{g: {"x": topic}},
	}, g)
}

func allows(t *testing.T, rule *Rule, name string) bool {
	allowed, err := rule.Allows([]byte(name))
	if err != nil {
		t.Fatal(err)
	}
	return allowed
}

func TestPatternsMatchAsInRabbitMQ(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"", "q", false}, {"^$", "q", false}, {".*", "q\n\xff", true},
		{"der", "orders", true}, {"^der", "orders", false},
		{`^(?!amq\.).*`, "amq.topic", false}, {`^(?!amq\.).*`, "amqp", true},
		{`^[[:digit:]]+$`, "42", true}, {`^\w+$`, "é", false}, {`^a\-b\_c$`, "a-b_c", true},
	} {
		rule := rightsOf("app", store.Permission{Read: c.pattern}, store.TopicPermission{}).Names(Read)
		for range 2 { // the second is from memory
			if got := allows(t, rule, c.name); got != c.want {
				t.Errorf("%q on %q gives %v", c.pattern, c.name, got)
			}
		}
	}
}

func TestAUsersNameIsTextInATopicPattern(t *testing.T) {
	for _, user := range []string{".*", "a|", "Zoë O'Neil #1 (x)"} {
		rule := rightsOf(user, store.Permission{}, store.TopicPermission{Write: "^{username}$"}).Keys(Write, []byte("x"))
		if !allows(t, rule, user) || allows(t, rule, "other") {
			t.Errorf("%q is not matched as it stands", user)
		}
	}
}

func TestARepeatedCheckAllocatesNothing(t *testing.T) {
	rights := rightsOf("app", store.Permission{Write: "^x"}, store.TopicPermission{Write: "^{username}"})
	exchange, key := []byte("x"), []byte("app.a-key-that-is-too-long-for-a-buffer-on-the-stack")
	if n := testing.AllocsPerRun(100, func() {
		mayWrite, _ := rights.Names(Write).Allows(exchange)
		if mayUse, _ := rights.Keys(Write, exchange).Allows(key); !mayWrite || !mayUse {
			t.Fatal("refused")
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestVerdictsTakeBoundedMemory(t *testing.T) {
	rule := &Rule{source: "7$"}
	for i := range 3 * maxRemembered {
		if allows(t, rule, strconv.Itoa(i)) != (i%10 == 7) || len(rule.verdicts) > maxRemembered {
			t.Fatalf("wrong at %d, with %d remembered", i, len(rule.verdicts))
		}
	}
}

func TestALongKeyIsCheckedButNotRemembered(t *testing.T) {
	rule := &Rule{source: "7$"}
	if !allows(t, rule, strings.Repeat("7", 100<<10)) || len(rule.verdicts) > 0 {
		t.Errorf("%d remembered", len(rule.verdicts))
	}
}
