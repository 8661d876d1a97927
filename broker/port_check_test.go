package broker_test

import (
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warrenmq/warren/broker"
)

// HAProxy ends each TCP health check with a reset.
func TestAPortCheckThatResetsIsNotLogged(t *testing.T) {
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	defer log.Close()
	s := startSite(t, broker.Config{Log: slog.New(slog.NewTextHandler(log, nil))})
	logged := func(socket net.Conn) bool {
		return strings.Contains(string(must(os.ReadFile(log.Name()))), "client="+socket.LocalAddr().String()+" ")
	}
	balancer, client := must(net.Dial("tcp", s.address)), must(net.Dial("tcp", s.address))
	must(io.WriteString(client, "AMQP\x00\x00\x09\x01"))
	must(client.Read(make([]byte, 1))) // so both have been accepted
	for _, socket := range []net.Conn{balancer, client} {
		check(socket.(*net.TCPConn).SetLinger(0))
		check(socket.Close())
	}
	eventually(t, "the client that had spoken is logged", func() bool { return logged(client) })
	s.crash() // which waits for the connections to end
	equal(t, "the check is logged", logged(balancer), false)
}
