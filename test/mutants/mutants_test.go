package mutants

import (
	"cmp"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var simulate = flag.Bool("simulate", false, "run the simulations, rather than only check that each break still fits the source")

const root = "../.."

// mutant is one way to break a rule. It has several edits where one guard backs another up.
type mutant struct {
	name  string
	edits []edit
}

// edit replaces text that stands exactly once in a file.
type edit struct{ file, old, with string }

func broken(name, file, old, with string) mutant { return mutant{name, []edit{{file, old, with}}} }

// simulation is a test that `make test` runs, with the same seeds.
type simulation struct{ pkg, test string }

var (
	ofProtocol   = simulation{"./replicate/internal/sim", "TestSimulatedProtocol"}
	ofCluster    = simulation{"./broker/internal/sweep", "TestSimulatedCluster"}
	ofLostBlocks = simulation{"./broker/internal/sweep", "TestSimulatedStoreWithLostBlocks"}
	ofMoves      = simulation{"./broker/internal/move", "TestSimulatedMoves"}
	ofPlacement  = simulation{"./broker/internal/plan", "TestSimulatedPlacement"}
)

var failure = regexp.MustCompile(`(?s)--- FAIL: \w+/(\d+) \S+\n\s*([^\n]*)`)

func (s simulation) catches(t *testing.T, mutants []mutant) {
	if !*simulate {
		for _, m := range mutants {
			overlayOf(t, m.edits)
		}
		return
	}
	t.Run("unbroken", func(t *testing.T) {
		if output, err := s.run(t, nil); err != nil {
			t.Fatalf("it fails with no rule broken: %v\n%s", err, output)
		}
	})
	if t.Failed() {
		return
	}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			output, err := s.run(t, m.edits)
			found := failure.FindStringSubmatch(output)
			if err == nil || found == nil {
				t.Fatalf("no seed of %s has failed:\n%s", s.test, output)
			}
			t.Logf("caught at seed %s: %.160s", found[1], found[2])
		})
	}
}

func (s simulation) run(t *testing.T, edits []edit) (output string, err error) {
	cmd := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlayOf(t, edits), "-vet", "off", "-count", "1", "-timeout", "5m", "-run", "^"+s.test+"$", s.pkg)
	cmd.Dir, cmd.Env = root, slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "WARREN_SEED") })
	printed, err := cmd.CombinedOutput()
	return string(printed), err
}

// overlayOf returns a file for go's -overlay, whose paths are relative to the root.
func overlayOf(t *testing.T, edits []edit) (path string) {
	replaced := map[string]string{}
	for _, e := range edits {
		source, err := os.ReadFile(cmp.Or(replaced[e.file], filepath.Join(root, e.file)))
		if err != nil {
			t.Fatal(err)
		}
		if n := strings.Count(string(source), e.old); n != 1 {
			t.Fatalf("%s has %q %d times: bring the mutant up to date", e.file, e.old, n)
		}
		replaced[e.file] = write(t, []byte(strings.Replace(string(source), e.old, e.with, 1)))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replaced})
	if err != nil {
		t.Fatal(err)
	}
	return write(t, overlay)
}

func write(t *testing.T, content []byte) (path string) {
	path = filepath.Join(t.TempDir(), "overlay")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
