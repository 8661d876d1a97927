package route

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/broker/internal/wire"
)

// headersMatch is the definition of header matching, at any cost.
func headersMatch(arguments, headers wire.Table) bool {
	mode, _ := arguments["x-match"].(string)
	all, some := true, false
	for name, want := range arguments {
		if name != "x-match" && (strings.HasSuffix(mode, "-with-x") || !strings.HasPrefix(name, "x-")) {
			got, present := headers[name]
			met := present && (want == nil || got == want)
			all, some = all && met, some || met
		}
	}
	if strings.HasPrefix(mode, "any") {
		return some
	}
	return all
}

func encode(t rapid.TB, table wire.Table) []byte {
	fields, err := wire.EncodeTable(table)
	if err != nil {
		t.Fatal(err)
	}
	return fields
}

func TestHeadersAgreeWithTheirDefinition(t *testing.T) {
	tables := rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "x-c"}), rapid.SampledFrom([]any{nil, int64(1), "1", true, 1.5}))
	rapid.Check(t, func(t *rapid.T) {
		router := newHeaders[int]()
		var bound []wire.Table
		var to []int
		unbind := func(i int) {
			router.Unbind(Binding{Arguments: string(encode(t, bound[i]))}, to[i])
			bound, to = slices.Delete(bound, i, i+1), slices.Delete(to, i, i+1)
		}
		t.Repeat(map[string]func(*rapid.T){
			"bind": func(t *rapid.T) {
				arguments := tables.Draw(t, "arguments")
				if mode := rapid.SampledFrom([]string{"", "all", "any", "all-with-x", "any-with-x"}).Draw(t, "mode"); mode != "" {
					arguments["x-match"] = mode
				}
				bound, to = append(bound, arguments), append(to, rapid.IntRange(0, 5).Draw(t, "to"))
				router.Bind(Binding{Arguments: string(encode(t, arguments))}, to[len(to)-1])
			},
			"unbind": func(t *rapid.T) {
				if len(bound) > 0 {
					unbind(rapid.IntRange(0, len(bound)-1).Draw(t, "which"))
				}
			},
			"": func(t *rapid.T) {
				headers := tables.Draw(t, "headers")
				var want []int
				for i, arguments := range bound {
					if headersMatch(arguments, headers) {
						want = append(want, to[i])
					}
				}
				got := router.Match(nil, slices.Repeat(encode(t, headers), 2), nil) // a repeated header counts once
				slices.Sort(got)
				slices.Sort(want)
				if !slices.Equal(slices.Compact(got), slices.Compact(want)) {
					t.Fatalf("%v matched %v, want %v, of %v", headers, got, want, bound)
				}
			},
		})
		for len(bound) > 0 {
			unbind(0)
		}
		if len(router.patterns)+len(router.names)+len(router.always.members) > 0 {
			t.Fatalf("something is left: %+v", router)
		}
	})
}

func TestHeadersCompareByValue(t *testing.T) {
	router := newHeaders[int]()
	router.Bind(Binding{Arguments: string(encode(t, wire.Table{"n": int64(7), "s": "text"}))}, 1)
	for headers, want := range map[string]int{
		"\x01nb\x07\x01sx\x00\x00\x00\x04text":                             1,
		string(encode(t, wire.Table{"n": 7.0, "s": "text"})):               0,
		string(encode(t, wire.Table{"n": wire.Timestamp(7), "s": "text"})): 0,
	} {
		if got := len(router.Match(nil, []byte(headers), nil)); got != want {
			t.Errorf("%q has %d matches", headers, got)
		}
	}
}
