//go:build vm

package vm

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/internal/lab"
)

const (
	// patience bounds every wait.
	patience  = 5 * time.Minute
	pollEvery = 250 * time.Millisecond

	shownLogLines = 60
)

// site is the guests n1 and n2, on two networks. On lan they have the lab's addresses, beside its client
// and a host n3 for the witness. drbdLink joins them alone. The Heal of each undoes its cuts.
type site struct {
	t             *testing.T
	guests        []*guest
	lan, drbdLink *lab.Network
	image         image
	dir           string
}

// newSite returns once the guests take commands.
func newSite(t *testing.T) *site {
	checkMachine(t)
	s := &site{t: t, lan: lab.NewNetwork(t, 3), drbdLink: lab.NewNetwork(t, 2), image: newImage(t)}
	var err error
	s.dir, err = os.MkdirTemp("", "vm") //nolint:usetesting // t.TempDir can be too long for a Unix socket's path
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			for _, host := range s.lan.Hosts {
				t.Logf("the end of the log of %s:\n%s", host.Name, lastLines(s.log(host.Name), shownLogLines))
			}
		}
		must(t, os.RemoveAll(s.dir))
	})
	for i, link := range s.drbdLink.Hosts {
		s.guests = append(s.guests, s.newGuest(i+1, s.lan.Hosts[i], link))
	}
	s.boot(s.guests...)
	return s
}

func (s *site) other(than *guest) *guest { return s.guests[2-than.number] }

// isolate cuts a guest off from the other nodes, on both networks. The client still reaches it.
func (g *guest) isolate() {
	g.lan.Isolate()
	g.drbdLink.Isolate()
}

// start runs a program until the test ends or kill is called, and adds its output to the log of that name.
func (s *site) start(name string, cmd *lab.Cmd) (running context.Context, kill func()) {
	log, err := os.OpenFile(filepath.Join(s.dir, name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(s.t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	must(s.t, cmd.Start())
	running, exited := context.WithCancel(context.Background())
	go func() {
		_ = cmd.Wait()
		exited()
	}()
	kill = func() {
		_ = cmd.Process.Kill() // it may have exited
		<-running.Done()
	}
	s.t.Cleanup(kill)
	return running, kill
}

func (s *site) log(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.dir, name+".log")) // there is none before the first start
	return string(text)
}

func lastLines(text string, count int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

func (s *site) waitFor(what string, condition func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(pollEvery) {
		if time.Now().After(deadline) {
			s.t.Fatalf("waited %s for %s", patience, what)
		}
	}
}

func (s *site) bounded() context.Context {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	s.t.Cleanup(cancel)
	return ctx
}
