package promise

import (
	"os"
	"regexp"
	"testing"

	"golang.org/x/tools/go/packages"
)

var metricName = regexp.MustCompile(`"((?:rabbitmq|warren)_\w+)"`)

// The names are read from the source, since no one cluster shows them all.
func TestTheMetricsAreAsPromised(t *testing.T) {
	var names []string
	for _, file := range load(t, packages.NeedFiles, "./agent/internal/metrics")[0].GoFiles {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range metricName.FindAllStringSubmatch(string(source), -1) {
			names = append(names, found[1])
		}
	}
	Keep(t, "metrics.txt", names)
}
