package main

import (
	"net"
	"testing"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/replicate"
)

// startBroker returns the address of a real broker that lasts as long as the test.
func startBroker(t *testing.T) string {
	t.Helper()
	volume, writer, err := replicate.OpenScratch(t.TempDir())
	check(t, err)
	t.Cleanup(func() { _ = volume.Close() })
	service, err := broker.New(volume, broker.Config{ScratchDir: t.TempDir()}).Activate(t.Context(), writer)
	check(t, err)
	t.Cleanup(func() { service.Close("the test is over") })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	go func() { _ = service.Serve(listener) }()
	return listener.Addr().String()
}
