package listing

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/warrenmq/warren/broker/admin"
)

func queues(count int) (all []admin.Queue) {
	for i := range count {
		all = append(all, admin.Queue{Name: fmt.Sprint("q.", i), Messages: i * 7 % 12, Arguments: admin.Table{"x-max-length": -i}})
	}
	all[1].MessageStats = &admin.MessageStats{Publish: 5, PublishDetails: admin.Rate{Rate: 0.5}}
	return all
}

func TestShape(t *testing.T) {
	for query, want := range map[string]string{
		"columns=name,colour&name=Q.1":                                          `[{"name":"q.1"},{"name":"q.10"},{"name":"q.11"}]`,
		"columns=name&name=^q..$&use_regex=true&page_size=2&page=5":             `{"filtered_count":10,"item_count":2,"items":[{"name":"q.8"},{"name":"q.9"}],"page":5,"page_count":5,"page_size":2,"total_count":12}`,
		"columns=messages&sort=messages&sort_reverse=true":                      `[{"messages":11},{"messages":10},{"messages":9},`,
		"columns=arguments.x-max-length&sort=arguments.x-max-length":            `[{"arguments":{"x-max-length":-11}},`,
		"columns=message_stats.publish&sort=message_stats.publish_details.rate": `{},{"message_stats":{"publish":5}}]`,
		"name=none&pagination=true":                                             `{"filtered_count":0,"item_count":0,"items":[],"page":1,"page_count":0,`,
		"page=2":                                                                "page_out_of_range",
		"page=9223372036854775807":                                              "page_out_of_range",
		"page=1&page_size=501":                                                  "from 1 to 500",
		"name=(&use_regex=true":                                                 "no regular expression",
	} {
		values, _ := url.ParseQuery(query)
		shaped, err := Shape(values, queues(12))
		encoded, _ := json.Marshal(shaped)
		if got := fmt.Sprintf("%s %v", encoded, err); !strings.Contains(got, want) {
			t.Errorf("%s\n got %s\nwant %s", query, got, want)
		}
	}
}

func BenchmarkAPageOfTenThousandQueues(b *testing.B) {
	all := queues(10_000)
	values, _ := url.ParseQuery("page=3&name=q.*1&use_regex=true&sort=messages&columns=name,messages")
	for b.Loop() {
		if _, err := Shape(values, all); err != nil {
			b.Fatal(err)
		}
	}
}
