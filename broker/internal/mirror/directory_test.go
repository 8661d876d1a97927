package mirror

import (
	"errors"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

func TestCreateSyncsTheParentWhenItIsRetried(t *testing.T) {
	parent, realSync := t.TempDir(), syncDir
	t.Cleanup(func() { syncDir = realSync })
	d := directory(filepath.Join(parent, "queues"))

	syncDir = func(string) error { return syscall.EIO }
	if err := d.create(); !errors.Is(err, syscall.EIO) {
		t.Fatalf("with a sync that fails, got %v", err)
	}

	var synced []string
	syncDir = func(path string) error {
		synced = append(synced, path)
		return realSync(path)
	}
	if err := d.create(); err != nil || !slices.Equal(synced, []string{parent}) {
		t.Fatalf("the retry returned %v and synced %q, want %q", err, synced, parent)
	}
}
