package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// The login of every BMC.
const (
	BMCUser     = "admin"
	BMCPassword = "sw0rdf1sh"
)

// BMC is a node's management controller: ipmi_sim on the client host, wired to the node's Switch.
type BMC struct {
	// Port is its UDP port on the client's IPv4 address.
	Port int

	t   testing.TB
	dir string
}

const (
	bmcLAN = `name "bmc"
set_working_mc 0x20
startlan 1
 addr %s %d
 priv_limit admin
 allowed_auths_callback md5
 allowed_auths_user md5
 allowed_auths_operator md5
 allowed_auths_admin md5
 guid 0123456789abcdef0123456789abcdef
endlan
chassis_control "%s/chassis"
user 2 true "%s" "%s" admin 10 md5
`
	bmcBoard = `mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02 persist_sdr
mc_enable 0x20
`
	// The file "off" appears only once the node has really stopped.
	bmcChassis = `#!/bin/sh
cd "$(dirname "$0")"
[ -e jammed ] && exit 1
case "$*" in
"get power") if [ -e off ]; then echo power:0; else echo power:1; fi ;;
"set power 0") : >order; while [ -e order ]; do sleep 0.02; done ;;
"set power 1") rm -f off ;;
esac
`
)

// NewBMC starts a controller that lasts as long as the test. Turning it on does not start the node.
func NewBMC(s *Switch) *BMC {
	n, t := s.node, s.node.t
	t.Helper()
	needProgram(t, "ipmi_sim", "openipmi")
	needProgram(t, "ipmitool", "ipmitool")
	needProgram(t, "/usr/sbin/fence_ipmilan", "fence-agents")
	b := &BMC{Port: 9600 + int(n.IPv4.As4()[3]), t: t, dir: t.TempDir()}
	client := n.network.Client
	for name, text := range map[string]string{
		"lan.conf": fmt.Sprintf(bmcLAN, client.IPv4, b.Port, b.dir, BMCUser, BMCPassword), "board": bmcBoard, "chassis": bmcChassis,
	} {
		must(t, "write the BMC's "+name, os.WriteFile(b.path(name), []byte(text), 0o700))
	}
	simulator, err := startGroup(client.Command("ipmi_sim", "-n", "-c", b.path("lan.conf"), "-f", b.path("board"), "-s", b.dir))
	must(t, "start ipmi_sim", err)

	ctx, stop := context.WithCancel(context.Background())
	var wired sync.WaitGroup
	wired.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(pollEvery) {
			if syscall.Access(b.path("order"), unix.F_OK) == nil {
				s.cut("its BMC")
				_ = os.Rename(b.path("order"), b.path("off"))
			}
		}
	})
	t.Cleanup(func() {
		stop()
		wired.Wait()
		_, err := simulator.end()
		must(t, "end ipmi_sim", err)
	})
	return b
}

// Jam makes the controller fail at whatever concerns the power, until the function that it returns is called.
func (b *BMC) Jam() (mend func()) {
	b.t.Helper()
	must(b.t, "jam the BMC", os.WriteFile(b.path("jammed"), nil, 0o600))
	return func() { must(b.t, "mend the BMC", os.Remove(b.path("jammed"))) }
}

// On reports whether the controller has the power on.
func (b *BMC) On() bool { return syscall.Access(b.path("off"), unix.F_OK) != nil }

func (b *BMC) path(name string) string { return filepath.Join(b.dir, name) }
