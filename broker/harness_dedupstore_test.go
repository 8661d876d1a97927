package broker_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

// serveDedup returns the address of the node's deduplication store, which lasts as long as its service.
func (n *node) serveDedup() string {
	service, listener := n.service, must(net.Listen("tcp", "127.0.0.1:0"))
	n.serving.Go(func() { check(service.ServeDedup(listener)) })
	return listener.Addr().String()
}

// resp is a client that shows replies as they are sent, with a space for each line's end.
type resp struct {
	net.Conn
	t  testing.TB
	in *bufio.Reader
}

func dialRESP(t testing.TB, network, address string) resp {
	conn := must(net.Dial(network, address))
	t.Cleanup(func() { _ = conn.Close() })
	check(conn.SetDeadline(time.Now().Add(3 * patience)))
	return resp{conn, t, bufio.NewReader(conn)}
}

func (n *node) stranger() resp { return dialRESP(n.t, "tcp", n.serveDedup()) }

func (n *node) resp() resp {
	r := n.stranger()
	r.want("AUTH guest guest", "+OK")
	return r
}

func (r resp) send(words ...string) {
	request := fmt.Appendf(nil, "*%d\r\n", len(words))
	for _, word := range words {
		request = fmt.Appendf(request, "$%d\r\n%s\r\n", len(word), word)
	}
	must(r.Write(request))
}

const hungUp = "the connection is closed"

func (r resp) reply() string {
	line, err := r.in.ReadString('\n')
	if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint // it is the socket's own
		panic(err)
	} else if err != nil {
		return hungUp
	}
	parts := []string{strings.TrimSuffix(line, "\r\n")}
	switch size, _ := strconv.Atoi(parts[0][1:]); line[0] {
	case '$', '=':
		if size >= 0 {
			text := make([]byte, size+2)
			must(io.ReadFull(r.in, text))
			parts = append(parts, string(text[:size]))
		}
	case '%':
		size *= 2
		fallthrough
	case '*':
		for range size {
			parts = append(parts, r.reply())
		}
	}
	return strings.Join(parts, " ")
}

func (r resp) do(words ...string) string {
	r.send(words...)
	return r.reply()
}

func (r resp) want(command, reply string) {
	r.t.Helper()
	equal(r.t, command, r.do(strings.Fields(command)...), reply)
}

func (r resp) wantError(phrase string, words ...string) {
	r.t.Helper()
	if got := r.do(words...); got[0] != '-' || !strings.Contains(got, phrase) {
		r.t.Fatalf("%.20q: got %.200q, want an error with %q", words[0], got, phrase)
	}
}

// program skips the test without it.
func program(t testing.TB, name, debianPackage string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("%s is not installed: it is in Debian's %s", name, debianPackage)
	}
	return path
}
