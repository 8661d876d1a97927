package control

import (
	"fmt"
	"time"
)

// The routes that concern a shared disk.
const (
	// FormatRoute answers GET with a FormatPlan for the node that is asked, and takes a POST of that plan.
	FormatRoute = "/api/warren/shared-disk/format"
	// LeaveDiskRoute takes a POST, and answers with a Failover once the cluster serves from its own disks.
	LeaveDiskRoute = "/api/warren/shared-disk/leave"
	// FencePeerRoute takes a POST with ?resource=NAME. It succeeds once no other node may take over on its DRBD disk as it is.
	FencePeerRoute = "/api/warren/shared-disk/fence-peer"
)

// LongestDiskCopy bounds a POST to LeaveDiskRoute. It is 5 TiB at the default resync_rate.
const LongestDiskCopy = 24 * time.Hour

// FormatPlan is what formatting the shared disk would destroy.
type FormatPlan struct {
	Node   string `json:"node"`
	Device string `json:"device"`
	// Holds is empty for a blank device. Unread is set for a DRBD secondary, which cannot be read yet.
	Holds  string `json:"holds"`
	Unread bool   `json:"unread"`
	// Served is set if the cluster has had a disk, whose messages it would give up.
	Served bool `json:"served"`
	// Force allows that, and a device that is not blank.
	Force bool `json:"force"`
}

// Check returns an error if the plan needs Force, and lacks it.
func (p FormatPlan) Check() error {
	switch {
	case p.Force:
	case p.Holds != "":
		return fmt.Errorf("%s on %s holds %s, so nothing was formatted; add --force to destroy that", p.Device, p.Node, p.Holds)
	case p.Served:
		return fmt.Errorf("the cluster has a disk already, so %s on %s was not formatted; attach that disk, or add --force to give up every message and definition on it", p.Device, p.Node)
	}
	return nil
}
