package main

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"

	"github.com/warrenmq/warren/agent/config"
	"github.com/warrenmq/warren/agent/control"
)

// withClusterAddresses returns the settings with the cluster's addresses in place of the file's.
func withClusterAddresses(settings *config.Config, status control.Status) *config.Config {
	stored := *settings
	stored.Nodes, stored.VIPs = map[string]string{}, status.VIPs
	for _, node := range status.Nodes {
		if !node.Witness {
			stored.Nodes[node.Name] = node.Address
		}
	}
	return &stored
}

// clientURLs are where the cluster's applications connect. Any TLS is left to the dialer.
func clientURLs(settings *config.Config) []string {
	hosts := slices.Sorted(maps.Values(settings.Nodes))
	if vips := settings.VIPs; len(vips) > 0 {
		hosts = []string{vips[0].Addr().String()}
	}
	_, port, _ := net.SplitHostPort(slices.Concat(settings.Listeners, settings.TLSListeners)[0])
	login := url.UserPassword(settings.DefaultUser, settings.DefaultPass)

	var urls []string
	for _, host := range hosts {
		urls = append(urls, (&url.URL{Scheme: "amqp", User: login, Host: net.JoinHostPort(host, port), Path: "/"}).String())
	}
	return urls
}

// activeURL is the one of clientURLs that is served now.
func activeURL(settings *config.Config, status control.Status) string {
	urls := clientURLs(settings)
	if len(urls) == 1 {
		return urls[0]
	}
	return urls[max(0, slices.Index(slices.Sorted(maps.Values(settings.Nodes)), settings.Nodes[status.Active]))]
}

// clusterDialer connects to clientURLs as the cluster's settings demand.
type clusterDialer struct {
	balancers []netip.Prefix
	tls       *tls.Config // nil if there is a plain port
}

// newClusterDialer shows the node's own certificate, if one is demanded and certFile is empty.
func newClusterDialer(settings *config.Config, status control.Status, certFile, keyFile string) (clusterDialer, error) {
	dialer := clusterDialer{balancers: settings.Balancers}
	if len(settings.Listeners) > 0 {
		return dialer, nil
	}
	dialer.tls = &tls.Config{
		// A certificate seldom names the address that is dialled here. The nodes
		// have said which ones they hold, and that is the stricter check.
		InsecureSkipVerify: true,
		VerifyConnection:   func(state tls.ConnectionState) error { return checkHeld(state.PeerCertificates[0].Raw, status) },
	}
	if certFile == "" && settings.NeedsClientCertificate {
		certFile, keyFile = settings.CertFile, settings.KeyFile
	}
	if certFile != "" {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return dialer, fmt.Errorf("cannot load a client certificate: %w; name one with --cert and --key", err)
		}
		dialer.tls.Certificates = []tls.Certificate{pair}
	}
	return dialer, nil
}

func checkHeld(certificate []byte, status control.Status) error {
	sum := sha256.Sum256(certificate)
	for _, node := range status.Nodes {
		if node.Certificate != nil && node.Certificate.SHA256 == hex.EncodeToString(sum[:]) {
			return nil
		}
	}
	return errors.New("the server's certificate is not one that the nodes hold")
}

func (d clusterDialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	// This host may itself be listed as a load balancer.
	local := conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone("")
	if slices.ContainsFunc(d.balancers, func(listed netip.Prefix) bool { return listed.Contains(local) }) {
		_, err = io.WriteString(conn, "PROXY UNKNOWN\r\n")
	}
	if err == nil && d.tls != nil {
		secure := tls.Client(conn, d.tls)
		conn, err = secure, secure.HandshakeContext(ctx)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}
