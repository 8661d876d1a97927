package test

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

// wantFindings runs agentctl doctor. Each wanted finding is its verdict and check, a colon, and a phrase of its text.
func wantFindings(t *testing.T, node *lab.Node, wanted ...string) control.Diagnosis {
	t.Helper()
	output, err := node.Ctl("doctor", "--json")
	var diagnosis control.Diagnosis
	if json.Unmarshal([]byte(output), &diagnosis) != nil {
		t.Fatalf("doctor said %q, and ended with %v", output, err)
	}
	code := 0
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		code = exit.ExitCode()
	}
	if code != map[control.Verdict]int{control.Failure: 1, control.Warning: 3}[diagnosis.Verdict] {
		t.Errorf("the verdict %s gave exit code %d", diagnosis.Verdict, code)
	}
	for _, finding := range diagnosis.Findings {
		if (finding.Verdict == control.Passed) != (finding.Next == "") {
			t.Errorf("the next command does not fit: %+v", finding)
		}
	}
	for _, want := range wanted {
		kind, phrase, _ := strings.Cut(want, ": ")
		if !slices.ContainsFunc(diagnosis.Findings, func(f control.Finding) bool {
			return string(f.Verdict)+" "+f.Check == kind && strings.Contains(f.Text, phrase)
		}) {
			t.Fatalf("doctor on %s did not find %q, but: %+v", node.Name, want, diagnosis.Findings)
		}
	}
	return diagnosis
}

// claimVIPs gives a host the floating addresses, as a careless administrator would.
func claimVIPs(t *testing.T, host *lab.Host) (undo func()) {
	change := func(how func(netlink.Link, *netlink.Addr) error) {
		must(t, host.Do(func() error {
			link, err := netlink.LinkByName(lab.Interface)
			if err != nil {
				return err
			}
			return errors.Join(
				how(link, &netlink.Addr{IPNet: netlink.NewIPNet(lab.VIP4.Addr().AsSlice())}),
				how(link, &netlink.Addr{IPNet: netlink.NewIPNet(lab.VIP6.Addr().AsSlice()), Flags: unix.IFA_F_NODAD}))
		}))
	}
	change(netlink.AddrAdd)
	return func() { change(netlink.AddrDel) }
}

// talkativeAgent is a fence agent that works until a file appears, and then repeats its options.
const talkativeAgent = "#!/bin/sh\nif [ -e \"$0.broken\" ]; then cat >&2; exit 1; fi\ncat >/dev/null\n"

func TestDoctorAndReport(t *testing.T) {
	t.Parallel()
	authority, fenceAgent, fencePassword := newAuthority(t), t.TempDir()+"/fence_talkative", rand.Text()
	must(t, os.WriteFile(fenceAgent, []byte(talkativeAgent), 0o700))
	c := lab.New(t, authority.onEveryNode(map[string]any{
		"timeouts.stall": "1s", "timeouts.lease": "1s", "fence.bmc.agent": fenceAgent, "fence.bmc.params.password": fencePassword,
	}))
	active, _ := waitSettled(c)
	second, third := c.Others(active)[0], c.Others(active)[1]
	live := startTraffic(t, c, ledger.Options{Rate: 500})

	healthy := wantFindings(t, second, "ok cluster: ", "ok config: ", "ok ports: ", "ok cookie: ", "ok versions: ", "ok clocks: ", "ok certificates: ", "ok etcd: ", "ok fencing: bmc passes",
		"ok vip: only "+active.Name+" has 10.77.0.100", "ok vip: only "+active.Name+" has fd77::100")
	for _, finding := range healthy.Findings {
		if finding.Verdict != control.Passed && finding.Check != "disk" { // which may well be slow here
			t.Errorf("in a healthy cluster: %+v", finding)
		}
	}
	secrets := plantSecrets(t, c, active, fencePassword)
	files := wantReport(t, second, secrets, "doctor.txt", "status.txt", "history.txt", "node-n1/etcd.log", "node-n2/versions.txt", "node-n3/warren.toml")
	if log := files["node-"+active.Name+"/warrend.log"]; !strings.Contains(log, "amqp://[hidden]@example.invalid") {
		t.Errorf("the log of the active is:\n%s", log)
	}
	live.flows()
	live.settleUndisturbed()

	t.Log("mistakes that status does not show")
	squatter, err := second.Listen("tcp", ":5672")
	must(t, err)
	defer squatter.Close()
	must(t, os.Chmod(second.CookieFile, 0o644))
	must(t, os.WriteFile(third.CookieFile, []byte(rand.Text()), 0o600))
	authority.install(second, authority.issue("old", -time.Hour))
	authority.install(third, authority.issue("renewed", year))
	second.Configure(func(c lab.Config) { c.Set("heartbeat", 5) })
	active.Configure(func(c lab.Config) { c.Set("heartbaet", 5) })
	must(t, os.WriteFile(fenceAgent+".broken", nil, 0o600))
	undoClient, undoPassive := claimVIPs(t, c.Client), claimVIPs(t, second.Host)
	wantFindings(t, third,
		"failure ports: another program listens on "+second.IPv4.String()+":5672",
		"warning cookie: open to every user", "failure cookie: no longer holds the cookie that "+third.Name,
		"failure certificates: may refuse the certificate of "+second.Name, "warning certificates: "+third.Name+" still shows",
		"warning config: has now: heartbeat", "failure config: did you mean heartbeat", "failure fencing: bmc",
		"failure vip: 10.77.0.100 has two holders", "failure vip: fd77::100 has two holders",
		fmt.Sprintf("failure vip: another machine answers for 10.77.0.100 (%s)", c.Client.MAC),
		fmt.Sprintf("failure vip: another machine answers for fd77::100 (%s)", c.Client.MAC))
	active.Configure(func(c lab.Config) { delete(c, "heartbaet") })
	undoClient()
	undoPassive()

	t.Log("a disk that hangs, and a link that is cut")
	release := second.HangDisk()
	c.CutLink(second, third)
	wantFindings(t, active, "failure disk: on "+second.Name+" has not finished", "failure ports: "+third.Name+" gets no answer from "+second.Name)
	release()
	c.Heal()

	t.Log("without a daemon, and without a quorum")
	lab.KillAll(second, third)
	wantFindings(t, third, "failure cluster: warrend is not listening", "failure cookie: "+active.Name+" has another cookie", "failure cluster: the other nodes could not be checked")
	c.WaitFor("the quorum to go", func() bool { return !statusOf(t, active).Quorum })
	wantFindings(t, second, "failure ports: another program listens", "failure cluster: "+active.Name+" has no quorum",
		"failure etcd: "+active.Name+" cannot read the record",
		"failure cluster: "+third.Name+" could not be checked", "failure ports: "+third.Name+" refuses connections")
	files = wantReport(t, second, secrets, "node-"+active.Name+"/warrend.log", "missing.txt")
	if log := files["node-"+second.Name+"/warrend.log"]; !strings.Contains(log, "following "+active.Name) {
		t.Errorf("the log of a daemon that was killed is:\n%s", log)
	}
}
