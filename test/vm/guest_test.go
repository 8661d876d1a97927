//go:build vm

package vm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/warrenmq/warren/test/internal/lab"
)

const (
	// spareDisk is blank at first, and the same size in every guest.
	spareDisk = "/dev/vdb"

	dataDiskBytes  = 2 << 30
	spareDiskBytes = 1 << 30
	shellPort      = 23
	dialTimeout    = time.Second
)

// guest is an emulated machine with Debian's kernel, busybox, drbd-utils and e2fsprogs. Its disks last as
// long as the test. The first holds /etc/warren, /etc/drbd.d, /var/lib/warren and /var/lib/drbd, and all
// other files are in memory.
type guest struct {
	name   string
	number int
	site   *site
	// lan is its place on the clients' and the nodes' network, and drbdLink on 10.78.0.0/24.
	lan, drbdLink *lab.Host
	// power lasts as long as qemu runs, and cutPower kills that.
	power    context.Context
	cutPower func()
}

func (s *site) newGuest(number int, lan, drbdLink *lab.Host) *guest {
	g := &guest{name: lan.Name, number: number, site: s, lan: lan, drbdLink: drbdLink}
	for disk, size := range map[string]int64{"data": dataDiskBytes, "spare": spareDiskBytes} {
		must(s.t, errors.Join(os.WriteFile(g.file(disk), nil, 0o600), os.Truncate(g.file(disk), size)))
	}
	run(s.t, "mkfs.ext4", "-q", g.file("data"))
	makeWayForGuest(s.t, lan)
	makeWayForGuest(s.t, drbdLink)
	return g
}

func (g *guest) file(kind string) string { return filepath.Join(g.site.dir, g.name+"."+kind) }

// boot powers guests on together, and waits until they take commands. It starts no warrend.
func (s *site) boot(guests ...*guest) {
	s.t.Helper()
	for _, g := range guests {
		g.powerOn()
	}
	for _, g := range guests {
		s.waitFor(g.name+" to boot", func() bool {
			if !g.isOn() {
				s.t.Fatalf("%s went off as it booted", g.name)
			}
			_, err := g.try("true")
			return err == nil
		})
	}
}

func (g *guest) powerOn() {
	t := g.site.t
	cmd := g.lan.Command(qemu, "-accel", "tcg", "-m", "768", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-kernel", g.site.image.kernel, "-initrd", g.site.image.initramfs,
		"-append", fmt.Sprintf("console=ttyS0 loglevel=5 panic=-1 mitigations=off cryptomgr.notests name=%s number=%d", g.name, g.number))
	for _, disk := range []string{"data", "spare"} {
		// What the guest has written outlives qemu in this machine's cache, so that need not be synced.
		cmd.Args = append(cmd.Args, "-drive", "if=virtio,format=raw,cache=unsafe,discard=unmap,file="+g.file(disk))
	}
	for i, host := range []*lab.Host{g.lan, g.drbdLink} {
		tap := newTap(t, host)
		defer tap.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, tap)
		cmd.Args = append(cmd.Args, "-netdev", fmt.Sprintf("tap,id=eth%d,fd=%d", i, 3+i),
			"-device", fmt.Sprintf("virtio-net-pci,romfile=,netdev=eth%d,mac=02:78:00:00:%02x:%02x", i, i, g.number))
	}
	g.power, g.cutPower = g.site.start(g.name, cmd)
}

// isOn is false after powerOff, and after a reset, since a guest does not boot again by itself.
func (g *guest) isOn() bool { return g.power.Err() == nil }

// powerOff loses what the guest has not written to its disks.
func (g *guest) powerOff() { g.cutPower() }

// wasResetByWatchdog reports whether the guest is off, and softdog was the last to speak.
func (g *guest) wasResetByWatchdog() bool {
	return !g.isOn() && strings.Contains(lastLines(g.console(), 5), "softdog: Initiating system reboot")
}

// console is all that the kernel and warrend have printed, in every boot.
func (g *guest) console() string { return g.site.log(g.name) }

// try runs a shell script as root, and returns its standard output, trimmed. An error has its standard error.
// It comes from the lab's client, so no cut between nodes is in its way.
func (g *guest) try(script string) (string, error) {
	ctx, cancel := context.WithTimeout(g.power, patience)
	defer cancel()
	dialling, stopDialling := context.WithTimeout(ctx, dialTimeout)
	defer stopDialling()
	conn, err := g.site.lan.Client.DialContext(dialling, "tcp", netip.AddrPortFrom(g.lan.IPv4, shellPort).String())
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if _, err := io.WriteString(conn, script); err != nil {
		return "", err
	}
	if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	status, output, _ := strings.Cut(string(answer), "\n")
	if err == nil && status != "0" {
		err = fmt.Errorf("exit status %s: %s", status, output)
	}
	return strings.TrimSpace(output), err
}

// run is try for a script that must succeed.
func (g *guest) run(script string) string {
	g.site.t.Helper()
	output, err := g.try(script)
	if err != nil {
		g.site.t.Fatalf("on %s, %s: %v", g.name, script, err)
	}
	return output
}

func (g *guest) want(script, output string) {
	g.site.t.Helper()
	if got := g.run(script); got != output {
		g.site.t.Fatalf("on %s, %s gives %q, want %q", g.name, script, got, output)
	}
}

// await runs a script until it gives that output.
func (g *guest) await(script, output string) {
	g.site.t.Helper()
	g.site.waitFor(fmt.Sprintf("%s to give %q on %s", script, output, g.name), func() bool {
		got, err := g.try(script)
		return err == nil && got == output
	})
}

// write makes a file and syncs it.
func (g *guest) write(path, text string, mode os.FileMode) {
	g.site.t.Helper()
	g.run(fmt.Sprintf("printf %%s '%s' >%s; chmod %o %[2]s; sync", strings.ReplaceAll(text, "'", `'\''`), path, mode))
}
