package pki

import (
	"crypto/tls"
	"io"
	"testing"
)

func TestOnlyTheSameCookieIsAccepted(t *testing.T) {
	derive := func(cookie, node string) *tls.Config {
		credentials, err := Derive([]byte(cookie), node, "127.0.0.1")
		if err != nil {
			t.Fatal(err)
		}
		return credentials.TLS()
	}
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
