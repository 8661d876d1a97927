package doctor

import (
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/agent/internal/config"
)

// slowEtcd is how long a write may take before it adds much to a takeover.
const slowEtcd = 250 * time.Millisecond

// Endpoint is what one member of an external etcd did when a node tried it.
type Endpoint struct {
	URL string
	// Trouble is empty if the node could log in, and read and write under its prefix.
	Trouble string
	// EtcdID is that of the member's cluster.
	EtcdID uint64
	// Write is how long that took, and Lease is what was granted for timeouts.lease.
	Write, Lease time.Duration
	// Neighbours counts the other Warren clusters that are running under the prefix.
	Neighbours int
}

// JudgeEndpoints takes an Endpoint for each that is configured.
func JudgeEndpoints(cfg *config.Config, endpoints []Endpoint) (findings Findings) {
	ask := func(url, command string, arguments ...string) Step {
		return Run(cfg.Node, Run("", "etcdctl", etcdctlFlags(cfg.Etcd, url)...).Command+" "+command, arguments...)
	}
	working := slices.DeleteFunc(slices.Clone(endpoints), func(e Endpoint) bool { return e.Trouble != "" })
	report := Etcd.Warn
	if len(working) == 0 {
		report = Etcd.Fail
	}
	for _, e := range endpoints {
		switch {
		case e.Trouble != "":
			findings = append(findings, report(ask(e.URL, "endpoint health"), "%s cannot use etcd at %s: %s", cfg.Node, e.URL, e.Trouble)...)
		case e.EtcdID != working[0].EtcdID:
			findings = append(findings, Etcd.Fail(ask(e.URL, "member list"), "%s and %s belong to different etcd clusters: list the members of one only", working[0].URL, e.URL)...)
		case e.Write > slowEtcd:
			findings = append(findings, Etcd.Warn(ask(e.URL, "endpoint status"), "a write from %s to %s took %s, and a takeover waits for two", cfg.Node, e.URL, e.Write.Round(time.Millisecond))...)
		}
	}
	if cfg.Etcd.Password != "" && !cfg.Etcd.TLS() {
		findings = append(findings, Etcd.Warn(Run(cfg.Node, "sudoedit", cfg.File), "the password for etcd is sent in the clear: use https:// in etcd.endpoints")...)
	}
	if len(working) == 0 {
		return findings
	}
	first := working[0]
	if first.Lease > cfg.Timeouts.Lease {
		findings = append(findings, Etcd.Warn(Run(cfg.Node, "sudoedit", cfg.File), "the external etcd grants no lease under %s, so timeouts.lease = %q does not hasten a takeover: raise it", first.Lease, cfg.Timeouts.Lease)...)
	}
	if first.Neighbours > 0 {
		findings = append(findings, Etcd.Warn(ask(first.URL, "get --prefix --keys-only", cfg.Etcd.Prefix),
			"the prefix %s also holds the keys of another Warren cluster: that does no harm, unless somebody deletes the whole prefix", cfg.Etcd.Prefix)...)
	}
	return append(findings, Etcd.Pass("%s writes to the external etcd in %s", cfg.Node, first.Write.Round(100*time.Microsecond))...)
}

// etcdctlFlags leaves the password for etcdctl to ask for.
func etcdctlFlags(settings config.Etcd, url string) []string {
	flags := []string{"--endpoints=" + url, "--cacert=" + settings.CACertFile, "--cert=" + settings.CertFile, "--key=" + settings.KeyFile, "--user=" + settings.User}
	return slices.DeleteFunc(flags, func(flag string) bool { return strings.HasSuffix(flag, "=") })
}
