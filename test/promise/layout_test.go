package promise

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// mayImport is the table of docs/architecture.md. It names every top-level folder that holds Go.
var mayImport = map[string][]string{
	"replicate": nil,
	"vip":       nil,
	"fence":     nil,
	"broker":    {"replicate"},
	"agent":     {"broker", "replicate", "vip", "fence"},
	"cmd":       {"agent", "broker", "replicate", "vip", "fence"},
	"test":      {"agent", "broker", "replicate", "vip", "fence"},
}

func folderOf(path string) (folder string, ours bool) {
	path, ours = strings.CutPrefix(path, module)
	folder, _, _ = strings.Cut(path, "/")
	return folder, ours
}

func TestImportsFollowTheLayout(t *testing.T) {
	for _, p := range load(t, packages.NeedImports, "./...") {
		from, _ := folderOf(p.PkgPath)
		allowed, known := mayImport[from]
		if !known {
			t.Errorf("%s is in a top-level folder that the layout does not have", p.PkgPath)
		}
		for path := range p.Imports {
			if to, ours := folderOf(path); ours && to != from && !slices.Contains(allowed, to) {
				t.Errorf("%s imports %s, but %s may import only %v", p.PkgPath, path, from, allowed)
			}
			if strings.HasPrefix(path, "go.etcd.io/") && from != "agent" && from != "test" {
				t.Errorf("%s imports %s, but only the agent knows etcd", p.PkgPath, path)
			}
		}
	}
}
