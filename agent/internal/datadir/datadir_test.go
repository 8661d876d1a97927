package datadir

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// used returns a closed directory that has been opened before.
func used(t *testing.T) *Dir {
	d, err := Open(filepath.Join(t.TempDir(), "data"), "n1")
	must(t, err)
	must(t, d.Close())
	return d
}

func TestOneProcessAtATime(t *testing.T) {
	first := used(t)
	second, err := Open(first.path, "n1")
	must(t, err)
	defer second.Close()
	if second.Identity().Disk != first.Identity().Disk {
		t.Error("the disk's id changed")
	}
	if _, err := Open(first.path, "n1"); !errors.Is(err, ErrInUse) {
		t.Errorf("a second Open gave %v", err)
	}
}

func TestDiskIsKnownByItsVolume(t *testing.T) {
	original := used(t)
	diskNow := func() string {
		d, err := Open(original.path, "n1")
		must(t, err)
		defer d.Close()
		return d.Identity().Disk
	}
	aside := original.Volume() + ".aside"
	must(t, os.Rename(original.Volume(), aside))
	must(t, os.Mkdir(original.Volume(), 0o700))
	if diskNow() == original.Identity().Disk {
		t.Error("an emptied volume kept its disk's id")
	}
	must(t, os.RemoveAll(original.Volume()))
	must(t, os.Rename(aside, original.Volume()))
	if diskNow() != original.Identity().Disk {
		t.Error("a volume that was put back did not get its id back")
	}
}

func TestVolumeThatVanishesWhileOpenIsNoticed(t *testing.T) {
	d, err := Open(t.TempDir(), "n1")
	must(t, err)
	defer d.Close()
	must(t, d.CheckDisk())
	must(t, os.RemoveAll(d.Volume()))
	if err := d.CheckDisk(); err == nil || !strings.Contains(err.Error(), "removed or replaced") {
		t.Errorf("got %v", err)
	}
}

func TestDataIsNeverTakenForBlank(t *testing.T) {
	for want, spoil := range map[string]func(path string) error{
		"is missing":       os.Remove,
		"is damaged":       func(path string) error { return os.Truncate(path, 5) },
		"format version 2": func(path string) error { return os.WriteFile(path, []byte(`{"format": 2}`), 0o600) },
	} {
		d := used(t)
		must(t, spoil(filepath.Join(d.path, identityName)))
		if _, err := Open(d.path, "n1"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
