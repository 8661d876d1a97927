package soak

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/warrenmq/warren/test/internal/lab"
)

const (
	mebibyte = 1 << 20
	// A node with next to no messages stays below the bound of docs/storage.md, with etcd and the ballast.
	maxDiskBytes = 1280 * mebibyte
)

// rest waits for full redundancy, one holder of the VIP and no warning. It returns the active.
func (c *campaign) rest() *lab.Node {
	c.t.Helper()
	c.eventually("the cluster to come to rest", c.unrest)
	return c.WaitHealthy()
}

func (c *campaign) unrest() error {
	for _, node := range c.Nodes {
		status, err := node.Status()
		if err != nil {
			return err
		}
		// A fail count takes ten minutes to expire, and costs no redundancy.
		warnings := slices.DeleteFunc(status.Warnings, func(w string) bool { return strings.Contains(w, "migration_threshold") })
		if len(warnings) > 0 {
			return fmt.Errorf("%s warns: %q", node.Name, warnings)
		}
		if status.Active == "" || status.EtcdLeader == "" || len(status.Nodes) != len(c.Nodes) {
			return errors.New(node.Name + " misses the active, etcd's leader or a member")
		}
		for _, row := range status.Nodes {
			if row.InSync == row.Witness || len(row.Alarms) > 0 {
				return fmt.Errorf("%s sees %+v", node.Name, row)
			}
		}
		if m := status.Mirroring; m != nil && m.Moving+m.Unsynchronised+m.Down > 0 {
			return fmt.Errorf("%s sees the mirrored queues as %+v", node.Name, *m)
		}
	}
	return nil
}

type weight struct{ goroutines, descriptors, mebibytes int }

// weigh makes the node a passive first, so that its weights can be compared.
func (c *campaign) weigh(n *lab.Node) weight {
	if c.rest() == n {
		c.must(c.ctl(n, "cleanup"))
		c.order(n, "failover")
		c.rest()
	}
	w, err := c.readWeight(n)
	c.must(err)
	return w
}

func (c *campaign) readWeight(n *lab.Node) (weight, error) {
	client := http.Client{Timeout: patience, Transport: &http.Transport{DialContext: c.Client.DialContext, DisableKeepAlives: true}}
	response, err := client.Get(fmt.Sprintf("http://%s/metrics", netip.AddrPortFrom(n.IPv4, 15692)))
	if err != nil {
		return weight{}, err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil {
		return weight{}, err
	}
	gauge := func(name string) int { return int(families[name].GetMetric()[0].GetGauge().GetValue()) }
	return weight{gauge("go_goroutines"), gauge("process_open_fds"), int(n.Usage().AnonymousBytes / mebibyte)}, nil
}

// checkFlat allows for caches that fill, and for connections to etcd that come and go.
func (c *campaign) checkFlat(young weight) {
	old := c.weigh(c.elder)
	c.eventually(c.elder.Name+" to be no heavier than after the first round", func() (err error) {
		if old, err = c.readWeight(c.elder); err == nil &&
			(old.goroutines > young.goroutines+25 || old.descriptors > young.descriptors+15 || old.mebibytes > young.mebibytes+100) {
			err = fmt.Errorf("it had %+v, and has %+v", young, old)
		}
		return err
	})
	c.t.Logf("%s had %+v after the first round, and %+v after %d faults", c.elder.Name, young, old, c.faults)
}

func (c *campaign) checkDisksAreSmall() {
	for _, node := range c.Nodes {
		c.eventually(node.Name+" to give its space back", func() error {
			if used := node.DiskUse(""); used > maxDiskBytes {
				return fmt.Errorf("it takes %d MiB", used/mebibyte)
			}
			return nil
		})
		c.t.Logf("%s takes %d MiB of disk", node.Name, node.DiskUse("")/mebibyte)
	}
}
