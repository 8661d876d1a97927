package test

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/ledger"
	"github.com/warrenmq/warren/test/internal/lab"
)

func TestDemo(t *testing.T) {
	t.Parallel()
	output, err := exec.CommandContext(bounded(t), lab.Binary(t, "warrend"), "demo").CombinedOutput()
	if err != nil || !regexp.MustCompile(`(?s)took over at epoch.*lost +0\n`).Match(output) {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestAgentctl(t *testing.T) {
	t.Parallel()
	c := lab.New(t)
	active := c.WaitHealthy()
	asked, target := c.Others(active)[0], c.Others(active)[1]

	for to, reason := range map[string]string{active.Name: "active already", "n9": `no node named "n9"`} {
		if _, err := asked.Ctl("failover", "--to", to); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("a failover to %s gave %v", to, err)
		}
	}
	ctl(t, asked, "failover", "--to", target.Name)

	output := ctl(t, asked, "status", "--json")
	var status control.Status
	must(t, json.Unmarshal([]byte(output), &status))
	if status.Active != target.Name || status.Mode != "active-passive" || !status.Quorum || len(status.Nodes) != 3 {
		t.Errorf("after a failover to %s: %s", target.Name, output)
	}
	c.WaitHealthy()
	table := ctl(t, asked, "status")
	if !regexp.MustCompile(target.Name + ` +active +yes +0 +10\.77\.0\.100.* handed over to`).MatchString(table) {
		t.Errorf("the table is:\n%s", table)
	}

	// On the active, the drill's own connections come from the address that moves.
	if output, err := target.Ctl("drill"); err != nil || c.WaitHealthy() == target {
		t.Errorf("drill: %v\n%s", err, output)
	}
}

func TestPikaCarriesOnThroughTheVIP(t *testing.T) {
	t.Parallel()
	const python = "/usr/bin/python3" // the one that the system's packages install for
	if exec.Command(python, "-c", "import pika").Run() != nil {
		t.Skip("this test needs python3-pika")
	}
	c := lab.New(t)
	active, _ := waitSettled(c)
	client := c.Client.Command("timeout", "90", python, "testdata/pika_client.py", urlOf(lab.VIP4.Addr()))
	client.Stderr = t.Output()
	goOn, err := client.StdinPipe()
	must(t, err)
	output, err := client.StdoutPipe()
	must(t, err)
	must(t, client.Start())

	lines := bufio.NewScanner(output)
	lines.Scan()
	active.PowerOff()
	must(t, goOn.Close())
	lines.Scan()
	if err := client.Wait(); err != nil || lines.Text() != "received 200" {
		t.Errorf("pika said %q: %v", lines.Text(), err)
	}
}

func TestLoneNodeNeedsNoConfigAndNoRoot(t *testing.T) {
	if _, err := os.Stat("/etc/warren/warren.toml"); err == nil {
		t.Skip("this test needs a machine with no /etc/warren/warren.toml")
	}
	const nobody = 65534
	network := lab.NewNetwork(t, 1)
	host := network.Hosts[0]
	home, err := os.MkdirTemp("", "home") //nolint:usetesting // only root may enter t.TempDir
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	must(t, os.Chown(home, nobody, nobody))
	program, err := os.ReadFile(lab.Binary(t, "warrend"))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(home, "warrend"), program, 0o755))

	start := func() *lab.Cmd {
		daemon := host.Command(filepath.Join(home, "warrend"))
		daemon.Env, daemon.Stderr = []string{"HOME=" + home}, t.Output()
		daemon.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		must(t, daemon.Start())
		t.Cleanup(func() {
			_ = daemon.Process.Kill()
			_ = daemon.Wait()
		})
		return daemon
	}
	daemon := start()
	run, err := ledger.Start(bounded(t), ledger.Options{
		URLs: []string{"amqp://guest:guest@127.0.0.1/"}, Dial: host.DialContext, Rate: 2000, HoldConsumer: true,
	})
	must(t, err)
	backlog := traffic{Run: run, t: t}
	backlog.flows()
	must(t, daemon.Process.Kill()) // and not its etcd, which must go by itself
	_ = daemon.Wait()
	daemon = start()
	backlog.flows()
	backlog.settle()
	must(t, daemon.Process.Signal(syscall.SIGTERM))
	must(t, daemon.Wait())
}
