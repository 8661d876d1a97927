package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// This file answers a key that Warren does not know.

// notNeeded answers the keys of rabbitmq.conf that most often come along with those above.
var notNeeded = map[string]string{
	"ssl_options.password": "encrypted keys are not read; decrypt it with `openssl pkey`, let only warrend read it, and remove this key",
	"ssl_options.versions": "TLS 1.2 and 1.3 are always offered, and nothing older; remove this key",
	"ssl_options.ciphers":  "the cipher suites are fixed; remove this key",
}

// unknownKey suggests what was meant, and where that belongs.
func unknownKey(e entry) error {
	const top = "at the top of the file, above the first [table]"
	table, name := splitKey(e.key)
	if table != "" && (belongsAtTop(name) || slices.Contains(tables, name)) {
		return errors.New("misplaced key; it belongs " + top)
	}
	if reason, known := notNeeded[e.key]; known {
		return errors.New(reason)
	}
	if meant, ok := nearest(name, slices.Sorted(maps.Keys(nested))); ok && table == "" {
		return fmt.Errorf("unknown table; did you mean %s?", nested[meant].header)
	}
	if _, isTable := e.value.(map[string]any); isTable && table == "" {
		if meant, ok := nearest(name, tables); ok {
			return fmt.Errorf("unknown table; did you mean [%s]?", meant)
		}
		return fmt.Errorf("unknown table; remove it (the tables are [%s], [fence], [[resources]], [shared_disk])", strings.Join(tables, "], ["))
	}

	homes := map[string]string{}
	var neighbours []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		home, known := splitKey(key)
		if _, taken := homes[known]; !taken || home == table {
			homes[known] = home
		}
		if home == table {
			neighbours = append(neighbours, known)
		}
	}
	meant, ok := nearest(name, slices.Sorted(maps.Keys(homes)))
	switch {
	case !ok && len(neighbours) == 0:
		return errors.New("unknown key; remove it")
	case !ok:
		return fmt.Errorf("unknown key; remove it (the keys here are %s)", strings.Join(neighbours, ", "))
	case homes[meant] == table:
		return fmt.Errorf("unknown key; did you mean %s?", meant)
	}
	place := "under [" + homes[meant] + "]"
	if homes[meant] == "" {
		place = top
	}
	if meant == name {
		return fmt.Errorf("misplaced key; it belongs %s", place)
	}
	return fmt.Errorf("unknown key; did you mean %s, which belongs %s?", meant, place)
}

// nearest finds the known name that takes the fewest edits to reach, unless that
// would change more than about a third of it.
func nearest(name string, known []string) (string, bool) {
	edits := func(to string) int { return levenshtein.ComputeDistance(strings.ToLower(name), to) }
	best := slices.MinFunc(known, func(a, b string) int { return edits(a) - edits(b) })
	return best, edits(best) <= (max(len(name), len(best))+2)/3
}
