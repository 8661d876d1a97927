package route

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// matches is the definition of topic matching, at any cost.
func matches(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return matches(pattern[1:], key) || len(key) > 0 && matches(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && matches(pattern[1:], key[1:])
}

func TestRoutersAgreeWithTheirDefinitions(t *testing.T) {
	type binding struct {
		key string
		to  int
	}
	keys := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "", "*", "#"}), 0, 5),
		func(words []string) string { return strings.Join(words, ".") })
	for exchangeType, defined := range map[string]func(bound, key string) bool{
		"direct": func(bound, key string) bool { return bound == key },
		"fanout": func(_, _ string) bool { return true },
		"topic":  func(bound, key string) bool { return matches(words(bound), words(key)) },
	} {
		t.Run(exchangeType, rapid.MakeCheck(func(t *rapid.T) {
			router, _ := New[int](exchangeType)
			var bindings []binding
			t.Repeat(map[string]func(*rapid.T){
				"bind": func(t *rapid.T) {
					b := binding{keys.Draw(t, "key"), rapid.IntRange(0, 5).Draw(t, "to")}
					router.Bind(Binding{Key: b.key}, b.to)
					bindings = append(bindings, b)
				},
				"unbind": func(t *rapid.T) {
					if len(bindings) > 0 {
						i := rapid.IntRange(0, len(bindings)-1).Draw(t, "which")
						router.Unbind(Binding{Key: bindings[i].key}, bindings[i].to)
						bindings = slices.Delete(bindings, i, i+1)
					}
				},
				"": func(t *rapid.T) {
					key := keys.Draw(t, "key")
					var want []int
					for _, b := range bindings {
						if defined(b.key, key) {
							want = append(want, b.to)
						}
					}
					got := router.Match([]byte(key), nil, nil)
					slices.Sort(got)
					slices.Sort(want)
					if !slices.Equal(slices.Compact(got), slices.Compact(want)) {
						t.Fatalf("%q matched %v, want %v, of %v", key, got, want, bindings)
					}
				},
			})
		}))
	}
}

func TestManyWildcardsDoNotBacktrack(t *testing.T) {
	router, _ := New[int]("topic")
	router.Bind(Binding{Key: strings.Repeat("#.a.", 60) + "b"}, 1)
	if got := router.Match([]byte(strings.Repeat("a.", 126)+"b"), nil, nil); !slices.Equal(got, []int{1}) {
		t.Errorf("matched %v", got)
	}
}

func BenchmarkTopic(b *testing.B) {
	for _, bindings := range []int{10, 10_000} {
		b.Run(fmt.Sprint(bindings), func(b *testing.B) {
			router, _ := New[int]("topic")
			for i := range bindings {
				router.Bind(Binding{Key: fmt.Sprintf("orders.%d.#", i)}, i)
			}
			key, found := []byte("orders.7.eu.paid"), []int(nil)
			b.ReportAllocs()
			for b.Loop() {
				found = router.Match(key, nil, found[:0])
			}
		})
	}
}
