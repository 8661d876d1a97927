//go:build linux

package demo

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
)

const (
	// lowestPort keeps clear of most ports that other services are known by.
	lowestPort   = 10000
	maxPortTries = 200
)

// freePorts picks ports that are free on every host. It prefers those outside the
// ephemeral range, which no outgoing connection can take while a node is down.
func freePorts(count int, hosts []string) ([]int, error) {
	low, high := ephemeralRange()
	var outside, inside []int
	for _, offset := range rand.Perm(math.MaxUint16 + 1 - lowestPort) {
		if port := lowestPort + offset; port < low || port > high {
			outside = append(outside, port)
		} else {
			inside = append(inside, port)
		}
	}

	var ports []int
	var failure error
	for _, port := range slices.Concat(outside, inside)[:maxPortTries] {
		var err error
		for _, host := range hosts {
			err = cmp.Or(err, tryListen(host, port))
		}
		if err != nil {
			failure = err
		} else if ports = append(ports, port); len(ports) == count {
			return ports, nil
		}
	}
	return nil, fmt.Errorf("found no free ports: %w; check that the loopback interface is up, with 127.0.0.1/8", failure)
}

func ephemeralRange() (low, high int) {
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	if _, err := fmt.Sscan(string(text), &low, &high); err != nil {
		return 32768, 60999 // the kernel's default
	}
	return low, high
}

func tryListen(host string, port int) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return err
	}
	return listener.Close()
}
