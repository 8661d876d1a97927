package agent

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/pki"
)

// This file rotates the cookie. A node has one, or two while the older is being
// retired, and two nodes trust each other if they have any in common.

// keys are replaced whole when the cookie changes.
type keys struct {
	*pki.Authority
	// credentials are for the mesh and the etcd client.
	credentials *pki.Credentials
}

func readKeys(cfg *config.Config) (*keys, error) {
	cookies, err := cfg.ReadCookies()
	if err != nil {
		return nil, err
	}
	authority, err := pki.NewAuthority(cookies...)
	if err != nil {
		return nil, err
	}
	credentials, err := authority.Issue(cfg.Node, cfg.Nodes[cfg.Node])
	return &keys{authority, credentials}, err
}

// reloadCookie refuses cookies that would cut this node off from one that it hears.
func (a *agent) reloadCookie(file *config.Config) error {
	next, err := readKeys(file)
	if err != nil || slices.Equal(next.Names(), a.keys.Load().Names()) {
		return err
	}
	var strangers []string
	for _, peer := range a.view().Peers {
		shared := slices.ContainsFunc(peer.Report.Cookies, func(name string) bool { return slices.Contains(next.Names(), name) })
		if peer.Contact == gossip.Heard && !shared {
			strangers = append(strangers, peer.Name)
		}
	}
	if strangers != nil {
		return file.Problem("cookie_file", "%s would have no cookie in common with %s; run agentctl rotate_cookie with the same new cookie on every node before you finish on any",
			a.cfg.Node, english.WordSeries(strangers, "and"))
	}
	a.keys.Store(next)
	a.mesh.Rekey(next.credentials)
	a.update(func(s *state) { s.report.Cookies = next.Names() })
	a.Log.Info("the cookie has changed", "retiring_one", len(next.Names()) > 1)
	return nil
}

// cookieWarnings say how far a rotation has come.
func cookieWarnings(view gossip.View) []string {
	rotating, found := view.Find(func(r gossip.Report) bool { return len(r.Cookies) > 1 })
	if !found {
		return nil
	}
	var lacking, unfinished []string
	for report := range view.Current {
		if len(report.Cookies) == 0 || report.Cookies[0] != rotating.Cookies[0] {
			lacking = append(lacking, report.Member.Node)
		} else if len(report.Cookies) > 1 {
			unfinished = append(unfinished, report.Member.Node)
		}
	}
	series := func(nodes []string) string { return english.WordSeries(slices.Sorted(slices.Values(nodes)), "and") }
	if lacking != nil {
		return []string{fmt.Sprintf("the cookie is being rotated: run agentctl rotate_cookie on %s, with the new cookie that %s has", series(lacking), rotating.Member.Node)}
	}
	return []string{fmt.Sprintf("every node in touch has the new cookie, and the old one is still trusted: run agentctl rotate_cookie --finish on %s", series(unfinished))}
}
