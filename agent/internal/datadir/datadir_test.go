package datadir

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/renameio/v2"

	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/replicate"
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

func TestADraftThatACrashLeftIsRemoved(t *testing.T) {
	path := used(t).path
	draft, err := renameio.NewPendingFile(filepath.Join(path, "history.json"), renameio.WithTempDir(path))
	must(t, err)
	must(t, draft.Close())
	foreign := filepath.Join(path, ".notes1")
	must(t, os.WriteFile(foreign, nil, 0o600))

	d, err := Open(path, "n1")
	must(t, err)
	defer d.Close()
	if exists(draft.Name()) || !exists(foreign) {
		t.Errorf("the draft is there: %t, and the operator's file: %t", exists(draft.Name()), exists(foreign))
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
		must(t, spoil(filepath.Join(d.path, identityName+twinSuffix)))
		if _, err := Open(d.path, "n1"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestDiskIDDoesNotOutliveItsCopy(t *testing.T) {
	d := used(t)
	reopen := func() string {
		again, err := Open(d.path, "n1")
		must(t, err)
		defer again.Close()
		return again.Identity().Disk
	}
	state := filepath.Join(d.Volume(), "state.a")
	must(t, os.WriteFile(state, nil, 0o600))
	must(t, d.UseDisk())
	if reopen() != d.Identity().Disk {
		t.Error("a disk with a copy lost its id")
	}
	must(t, os.Remove(state))
	if d.CheckDisk() == nil || reopen() == d.Identity().Disk {
		t.Error("a disk kept its id without its copy")
	}
}

func TestNoFlippedBitPassesForAnotherValue(t *testing.T) {
	d := used(t)
	must(t, d.Update(func(id *Identity) { id.Charter = &gossip.Charter{Cluster: "C"} }))
	path := filepath.Join(d.path, identityName)
	want, err := load[Identity](path)
	must(t, err)
	good, err := os.ReadFile(path)
	must(t, err)
	for bit := range 8 * len(good) {
		bad := slices.Clone(good)
		bad[bit/8] ^= 1 << (bit % 8)
		must(t, os.WriteFile(path, bad, 0o600))
		if got, err := load[Identity](path); err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("this passed as %+v:\n%s", got, bad)
		}
	}
}

// Each file is spoilt in turn, so its twin must have been mended by then.
func TestOneBadFileIsOutlasted(t *testing.T) {
	d := used(t)
	must(t, d.Update(func(id *Identity) { id.Charter = &gossip.Charter{Cluster: "C"} }))
	replace := func(old, with string) func(string) error {
		return func(path string) error {
			text, err := os.ReadFile(path)
			return errors.Join(err, os.WriteFile(path, []byte(strings.Replace(string(text), old, with, 1)), 0o600))
		}
	}
	for _, spoil := range []func(string) error{os.Remove, replace(`"check"`, `"chuck"`), replace(`"format": 1`, `"format": 3`)} {
		for _, path := range []string{filepath.Join(d.path, identityName), filepath.Join(d.Volume(), diskName)} {
			for _, suffix := range []string{"", twinSuffix} {
				must(t, spoil(path+suffix))
				opened, err := Open(d.path, "n1")
				must(t, err)
				must(t, opened.Close())
				if !reflect.DeepEqual(opened.Identity(), d.Identity()) {
					t.Fatalf("without %s, the node is %+v", path+suffix, opened.Identity())
				}
			}
		}
	}
}

func TestRecordCountsOnlyUnderItsCharter(t *testing.T) {
	d := used(t)
	first, second := &gossip.Charter{}, &gossip.Charter{Refounded: 1, First: replicate.Record{Serial: 3}}
	must(t, d.KeepRecord(first, replicate.Record{Serial: 7}))
	for charter, want := range map[*gossip.Charter]uint64{first: 7, second: 3} {
		if got, err := d.Record(charter); err != nil || got.Serial != want {
			t.Errorf("want record %d, got %+v, %v", want, got, err)
		}
	}
}

func TestANewDiskSetsTheOldOnesQueuesAndSpoolAside(t *testing.T) {
	lost := used(t)
	must(t, errors.Join(os.MkdirAll(filepath.Join(lost.Queues(), "copy"), 0o700), os.Mkdir(lost.Spool(), 0o700), os.RemoveAll(lost.Volume())))
	d, err := Open(lost.path, "n1")
	must(t, err)
	defer d.Close()
	aside := d.SetAside(nil)
	if len(aside) != 2 || !exists(filepath.Join(aside[0], "copy")) || exists(d.Queues()) || exists(d.Spool()) {
		t.Errorf("what is set aside is %v", aside)
	}
}
