//go:build vm

package vm

import (
	"fmt"
	"testing"
)

const (
	drbdResource = "r0"
	drbdDevice   = "/dev/drbd0"

	drbdSettings = `global { usage-count no; }
resource ` + drbdResource + ` {
  device ` + drbdDevice + `;
  disk ` + spareDisk + `;
  meta-disk internal;
  net { protocol C; ping-int 3; ping-timeout 30; connect-int 3; }
  on n1 { address 10.78.0.1:7789; }
  on n2 { address 10.78.0.2:7789; }
  %s
}
`
)

// makeDRBD joins the guests' spare disks, and returns once both are up to date and secondary. The resource
// gets the further sections given. After a boot, a guest needs "drbdadm up r0".
func (s *site) makeDRBD(sections string) {
	for _, g := range s.guests {
		g.write("/etc/drbd.d/global_common.conf", fmt.Sprintf(drbdSettings, sections), 0o644)
		g.run("drbdadm create-md r0; drbdadm up r0")
	}
	s.guests[0].await("drbdadm cstate r0", "Connected")
	s.guests[0].run("drbdadm new-current-uuid --clear-bitmap r0/0") // two blank disks need no first copy
	s.waitUpToDate()
}

func (s *site) waitUpToDate() {
	s.t.Helper()
	for _, g := range s.guests {
		g.await("drbdadm dstate r0", "UpToDate/UpToDate")
	}
}

// The tests of Warren on DRBD rely on what this shows of the guests.
func TestDRBDAloneCopiesAcrossACutAndAPowerLoss(t *testing.T) {
	s := newSite(t)
	s.makeDRBD("")
	n1, n2 := s.guests[0], s.guests[1]
	const take, leave = "drbdadm primary r0; mount -t ext4 /dev/drbd0 /mnt; ", "; umount /mnt; drbdadm secondary r0"

	n1.run("drbdadm primary r0; mkfs.ext4 -q /dev/drbd0; " + take + "echo one >/mnt/file" + leave)
	n2.want(take+"cat /mnt/file"+leave, "one")

	n1.drbdLink.Isolate()
	n1.await("drbdadm dstate r0", "UpToDate/DUnknown")
	n1.run("ping -c 1 " + n2.lan.IPv4.String())
	n1.run(take + "echo two >/mnt/file" + leave)
	n2.powerOff()
	s.drbdLink.Heal()
	s.boot(n2)
	n2.run("drbdadm up r0")
	s.waitUpToDate()
	n2.want(take+"cat /mnt/file"+leave, "two")

	n1.isolate()
	n1.want("ping -c 1 -W 2 "+n2.lan.IPv4.String()+" >/dev/null || echo cut", "cut")
}
