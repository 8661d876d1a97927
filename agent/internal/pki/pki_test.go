package pki

import (
	"crypto/tls"
	"io"
	"net"
	"testing"
)

func issue(t *testing.T, node string, cookies ...string) *tls.Config {
	var secrets [][]byte
	for _, cookie := range cookies {
		secrets = append(secrets, []byte(cookie))
	}
	authority, err := NewAuthority(secrets...)
	if err != nil {
		t.Fatal(err)
	}
	credentials, err := authority.Issue(node, "127.0.0.1")
	if err != nil {
		t.Fatal(err)
	}
	return credentials.TLS()
}

func TestNodesNeedOneCookieInCommon(t *testing.T) {
	stages := []*tls.Config{issue(t, "n1", "old"), issue(t, "n2", "new", "old"), issue(t, "n3", "new")}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for i, client := range stages {
		for j, server := range stages {
			go func() {
				if conn, err := tls.Dial("tcp", listener.Addr().String(), client); err == nil {
					_ = conn.Close()
				}
			}()
			far, err := listener.Accept()
			if err != nil {
				t.Fatal(err)
			}
			if err, want := tls.Server(far, server).Handshake(), i-j != 2 && j-i != 2; (err == nil) != want {
				t.Errorf("stage %d dialled stage %d, and got %v", i, j, err)
			}
			_ = far.Close()
		}
	}
}

func TestOnlyTheSameCookieIsAccepted(t *testing.T) {
	derive := func(cookie, node string) *tls.Config { return issue(t, node, cookie) }
	listener, err := tls.Listen("tcp", "127.0.0.1:0", derive("the cookie", "n1"))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	// greeting returns the name by which the server knows a client, if it lets it in.
	greeting := func(client *tls.Config) string {
		go func() {
			conn, _ := listener.Accept()
			defer conn.Close()
			if secured := conn.(*tls.Conn); secured.Handshake() == nil {
				_, _ = io.WriteString(conn, PeerName(secured))
			}
		}()
		conn, err := tls.Dial("tcp", listener.Addr().String(), client)
		if err != nil {
			return ""
		}
		defer conn.Close()
		name, _ := io.ReadAll(conn)
		return string(name)
	}

	if got := greeting(derive("the cookie", "n_2")); got != "n_2" {
		t.Errorf("a peer is known as %q", got)
	}
	trusting := derive("another cookie", "n2")
	trusting.InsecureSkipVerify = true
	anonymous := derive("the cookie", "n2")
	anonymous.Certificates = nil
	wary := derive("the cookie", "n2")
	wary.RootCAs = trusting.RootCAs
	for name, client := range map[string]*tls.Config{"another cookie": trusting, "no certificate": anonymous, "another authority": wary} {
		if got := greeting(client); got != "" {
			t.Errorf("a client with %s got through as %q", name, got)
		}
	}
}
