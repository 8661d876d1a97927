package broker_test

import (
	"errors"
	"io"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// startWithDescriptors returns a site that believes that the process may open only so many files.
func startWithDescriptors(t *testing.T, descriptors uint64, cfg broker.Config) site {
	var usual syscall.Rlimit
	check(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	check(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: descriptors, Max: usual.Max}))
	defer func() { check(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual)) }()
	return startSite(t, cfg)
}

// tuned returns a client that has logged in as "app", and is about to send connection.open.
func (s site) tuned() *raw {
	r := s.greeted()
	r.out.Method(0, &wire.ConnectionStartOk{
		Mechanism: "PLAIN", Response: "\x00app\x00secret",
		ClientProperties: wire.Table{"capabilities": wire.Table{"authentication_failure_close": true}},
	})
	await[*wire.ConnectionTune](r)
	r.out.Method(0, &wire.ConnectionTuneOk{})
	r.out.Method(0, &wire.ConnectionOpen{VirtualHost: "/"})
	return r
}

func TestSocketsThatNeverLogInMakeWayForClients(t *testing.T) {
	const places = 50
	s := startWithDescriptors(t, 4*places, broker.Config{HandshakeTimeout: time.Hour})
	settled := s.client()
	var idle []*raw
	for range places {
		idle = append(idle, s.greeted())
	}
	s.client().declare("q")
	equal(t, "the oldest is hung up on", errors.Is(errorOf(idle[0].method()), io.EOF), true)
	idle[1].out.Method(0, &wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00guest\x00guest"})
	await[*wire.ConnectionTune](idle[1])
	settled.declare("q")
}

func TestClientsLeaveDescriptorsForTheNode(t *testing.T) {
	s := startWithDescriptors(t, 200, broker.Config{})
	s.enrol("app", "/", "", "", "")
	for range 100 {
		await[*wire.ConnectionOpenOk](s.tuned())
	}
	equal(t, "the refusal", await[*wire.ConnectionClose](s.tuned()).ReplyText, "NOT_ALLOWED - connection refused: node connection limit (100) is reached")
}

func TestAPasswordDoesNotOutliveItsUserInAHandshake(t *testing.T) {
	s, ctx := startSite(t, broker.Config{HandshakeTimeout: patience}), t.Context()
	s.enrol("app", "/", "", "", "")
	r := s.tuned()
	check(s.DeleteUser(ctx, "app"))
	check(s.AddUser(ctx, admin.User{Name: "app", Password: admin.HashPassword("another")}))
	check(s.SetPermission(ctx, admin.Permission{User: "app", Vhost: "/", Read: ".*"}))
	equal(t, "the code", await[*wire.ConnectionClose](r).ReplyCode, wire.AccessRefused)
}

func TestAnActiveThatMayBeDeposedLetsNobodyIn(t *testing.T) {
	p := startPair(t)
	old := operate(p.active)
	old.enrol("app", "/", ".*", ".*", ".*")
	p.cut()
	p.stopFollowing()
	p.passive.lead(2)
	check(operate(p.passive).DeleteUser(t.Context(), "app"))

	r := old.tuned()
	r.flush()
	check(r.socket.SetReadDeadline(time.Now().Add(500 * time.Millisecond)))
	if m, err := r.method(); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %T and error %v, want silence", m, err)
	}
}
