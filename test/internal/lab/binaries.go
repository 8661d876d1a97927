package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Binary returns the path of warrend or agentctl. They are taken from the
// directory that WARREN_BIN names, or else built once for the test binary, with
// the race detector if that has it.
func Binary(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("WARREN_BIN")
	if dir == "" {
		needProgram(t, "go", "the Go distribution")
		var err error
		dir, err = buildOnce()
		must(t, "build warrend and agentctl", err)
	}
	path, err := filepath.Abs(filepath.Join(dir, name))
	must(t, "find "+name, err)
	return path
}

var buildOnce = sync.OnceValues(func() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	module := filepath.Dir(strings.TrimSpace(string(goMod)))
	if err := dependOnSources(module); err != nil {
		return "", err
	}
	// go test removes the test binary's directory, however the test ends.
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	dir := self + ".bin" + string(filepath.Separator)
	build := exec.Command("go", "build", fmt.Sprint("-race=", raceEnabled()), "-o", dir, "./cmd/warrend", "./cmd/agentctl")
	build.Dir = module
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return dir, nil
})

// dependOnSources lists the module's directories. go test notes what a test
// reads, and so will not replay a cached result once the daemon has changed.
func dependOnSources(module string) error {
	return filepath.WalkDir(module, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != module && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // removed meanwhile
		}
		return err
	})
}

func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
