package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/promise"
)

func TestKeysAreAsPromised(t *testing.T) {
	keys := slices.Collect(maps.Keys(settings))
	// A nested table tells its keys only to someone who has given it a wrong one.
	offer := regexp.MustCompile(`the keys here are (.*?)\)`)
	for _, header := range []string{"[fence]", "[fence.NAME]", "[[resources]]", "[shared_disk]"} {
		_, err := load(save(t, "warren.toml", header+"\nunheard_of = 1\n"), testMachine)
		offered := offer.FindStringSubmatch(fmt.Sprint(err))
		if offered == nil {
			t.Fatalf("%s offers no keys: %v", header, err)
		}
		for key := range strings.SplitSeq(offered[1], ", ") {
			keys = append(keys, strings.Trim(header, "[]")+"."+key)
		}
	}
	promise.Keep(t, "config.txt", keys)
}
