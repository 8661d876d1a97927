//go:build vm

package vm

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/warrenmq/warren/test/internal/lab"
)

const qemu = "qemu-system-x86_64"

// image is what every guest boots.
type image struct{ kernel, initramfs string }

func newImage(t *testing.T) image {
	unpacked, dir := unpackedPackages(t), t.TempDir()
	run(t, "testdata/pack", filepath.Join(unpacked, "root"), dir, lab.Binary(t, "warrend"), lab.Binary(t, "agentctl"), "/sbin/wipefs")
	return image{filepath.Join(unpacked, "vmlinuz"), filepath.Join(dir, "initramfs")}
}

// unpackedPackages are kept in the user's cache for as long as the script that made them is unchanged.
func unpackedPackages(t *testing.T) string {
	const unpack = "testdata/unpack"
	script, err := os.ReadFile(unpack)
	must(t, err)
	cache, err := os.UserCacheDir()
	must(t, err)
	dir := filepath.Join(cache, "warren-lab", fmt.Sprintf("guest-%.4x", sha256.Sum256(script)))
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	draft := dir + ".draft"
	must(t, errors.Join(os.RemoveAll(draft), os.MkdirAll(draft, 0o755)))
	run(t, unpack, draft)
	must(t, os.Rename(draft, dir))
	return dir
}

// checkMachine fails rather than skips, since these tests run only when they are asked for.
func checkMachine(t *testing.T) {
	if _, err := os.Stat("/dev/net/tun"); err != nil || os.Geteuid() != 0 || runtime.GOARCH != "amd64" {
		t.Fatal("these tests need root and /dev/net/tun, on Debian for amd64")
	}
	for program, from := range map[string]string{qemu: "qemu-system-x86", "cpio": "cpio", "nft": "nftables", "mkfs.ext4": "e2fsprogs", "apt-get": "apt"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Errorf("these tests need %s, from Debian's package %s", program, from)
		}
	}
	if t.Failed() {
		t.FailNow()
	}
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
