package wan

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
)

const maxPEMBytes = 1 << 20

// ErrFilesNeedAdministrator keeps a node's own key from anyone who may set a policy.
var ErrFilesNeedAdministrator = errors.New("only an administrator's link may name cacertfile, certfile or keyfile")

// dial returns a socket, and the stream on it that AMQP is to use.
func (a *attempt) dial(ctx context.Context, to address) (raw, stream net.Conn, err error) {
	if to.local() {
		raw = a.supervisor.Connect(a.creator.Name)
		return raw, raw, nil
	}
	if to.namesFiles() && !a.creator.Administrator {
		return nil, nil, ErrFilesNeedAdministrator
	}
	if raw, err = new(net.Dialer).DialContext(ctx, "tcp", to.hostPort); err != nil {
		return nil, nil, err
	}
	stream = raw
	// Everyone knows guest's password, and only the node's own users are meant to be able to use it.
	if peer, is := raw.RemoteAddr().(*net.TCPAddr); is && peer.IP.IsLoopback() && to.user == "guest" && !a.creator.Administrator {
		err = errors.New("only an administrator's link may log in as guest over loopback; give a user and password, or amqp:///VHOST for this cluster")
	} else if to.secure {
		stream, err = to.encrypt(ctx, raw)
	}
	if err != nil {
		_ = raw.Close()
	}
	return raw, stream, err
}

// encrypt reads the files each time, so a renewed certificate is used from the next connection on.
func (a address) encrypt(ctx context.Context, raw net.Conn) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(a.hostPort)
	config := &tls.Config{ServerName: cmp.Or(a.serverName, host), InsecureSkipVerify: a.unverified, MinVersion: tls.VersionTLS12}
	if a.authorityFile != "" {
		authorities, err := readPEM(a.authorityFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no PEM certificate", a.authorityFile)
		}
	}
	if a.certificateFile != "" {
		pair, err := a.keyPair()
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	stream := tls.Client(raw, config)
	return stream, stream.HandshakeContext(ctx)
}

func (a address) keyPair() (tls.Certificate, error) {
	certificate, err := readPEM(a.certificateFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := readPEM(a.keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

// readPEM refuses what could take for ever to read.
func readPEM(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("%w; every node needs that file", err)
	} else if !info.Mode().IsRegular() || info.Size() > maxPEMBytes {
		return nil, fmt.Errorf("%s is not a file of up to %d MiB", path, maxPEMBytes>>20)
	}
	return os.ReadFile(path)
}
