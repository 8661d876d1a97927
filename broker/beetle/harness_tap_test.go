package beetle_test

import (
	"context"
	"errors"
	"net"

	"github.com/warrenmq/warren/broker/beetle"
)

// tap decides what becomes of each write to a host.
type tap func(conn net.Conn, data []byte) error

type tapped struct {
	net.Conn
	tap tap
}

func (c tapped) Write(data []byte) (int, error) {
	if err := c.tap(c.Conn, data); err != nil {
		return 0, err
	}
	return len(data), nil
}

func pass(conn net.Conn, data []byte) error {
	_, err := conn.Write(data)
	return err
}

func tapping(host string, with tap) func(*beetle.Config) {
	return func(cfg *beetle.Config) {
		dial := cfg.Dial
		cfg.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if name, _, _ := net.SplitHostPort(address); err == nil && name == host {
				conn = tapped{conn, with}
			}
			return conn, err
		}
	}
}

var errCut = errors.New("the test has cut the connection")

// cut ends a connection to the store in place of a request, or once the store has begun to answer it.
func cut(conn net.Conn, request []byte, carriedOut bool) error {
	if carriedOut {
		check(pass(conn, request))
		must(conn.Read(make([]byte, 1)))
	}
	_ = conn.Close()
	return errCut
}
