package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
)

const (
	maxEtcdEndpoints   = 9
	maxEtcdPrefixBytes = 200
	defaultEtcdPrefix  = "/warren/"
)

// Etcd is an external etcd cluster. It is zero when the nodes run their own.
type Etcd struct {
	// Endpoints are sorted, and each is a scheme, a host and a port.
	Endpoints []string
	// Prefix starts every key, and ends in a slash.
	Prefix                        string
	CACertFile, CertFile, KeyFile string
	User, Password                string
}

// External reports whether the nodes use this etcd, and run none.
func (e Etcd) External() bool { return len(e.Endpoints) > 0 }

// TLS reports whether the endpoints are https.
func (e Etcd) TLS() bool { return e.External() && strings.HasPrefix(e.Endpoints[0], "https:") }

func readEtcdEndpoints(value any) ([]string, error) {
	endpoints, err := readList(value, maxEtcdEndpoints, readEtcdEndpoint)
	if err == nil && len(endpoints) == 0 {
		err = errors.New("is empty")
	}
	slices.Sort(endpoints)
	return slices.Compact(endpoints), err
}

// readEtcdEndpoint does not repeat a bad value, which may hold a password.
func readEtcdEndpoint(value any) (string, error) {
	text, err := readString(value)
	if err != nil {
		return "", err
	}
	if strings.Contains(text, "@") {
		return "", errors.New("takes no login, since the keys user and password give that")
	}
	parsed, err := url.Parse(text)
	if err == nil {
		host, ok := canonicalHost(parsed.Hostname())
		_, badPort := readPort(parsed.Port())
		plain := strings.Trim(parsed.Path, "/")+parsed.RawQuery+parsed.Fragment == ""
		if ok && badPort == nil && plain && (parsed.Scheme == "https" || parsed.Scheme == "http") {
			return parsed.Scheme + "://" + net.JoinHostPort(host, parsed.Port()), nil
		}
	}
	return "", errors.New("each entry is https:// or http://, then one host and its port")
}

func readEtcdPrefix(value any) (string, error) {
	prefix, err := readString(value)
	if len(prefix) > maxEtcdPrefixBytes {
		err = fmt.Errorf("is longer than %d bytes", maxEtcdPrefixBytes)
	}
	return strings.TrimSuffix(prefix, "/") + "/", err
}

func (e *Etcd) fillDefaults() {
	if e.External() && e.Prefix == "" {
		e.Prefix = defaultEtcdPrefix
	}
	if e.KeyFile == "" {
		e.KeyFile = e.CertFile
	}
}

func (c *Config) checkEtcd() error {
	lacks := func(key, needed string) error {
		return c.Problem(key, "needs %s; add %s under [etcd], or remove this", needed, settings[needed].example(needed))
	}
	switch e := c.Etcd; {
	case c.sets("etcd") && !e.External():
		return lacks("etcd", "etcd.endpoints")
	case slices.ContainsFunc(e.Endpoints, func(url string) bool { return strings.HasPrefix(url, "https:") != e.TLS() }):
		return c.Problem("etcd.endpoints", "mixes https:// and http://; use one of them throughout")
	case e.CACertFile+e.KeyFile != "" && !e.TLS():
		return c.Problem("etcd.endpoints", "are http://, which would leave the certificates unused; write https://, or remove those keys")
	case e.KeyFile != "" && e.CertFile == "":
		return lacks("etcd.keyfile", "etcd.certfile")
	case e.User != "" && e.Password == "":
		return lacks("etcd.user", "etcd.password")
	case e.Password != "" && e.User == "":
		return lacks("etcd.password", "etcd.user")
	}
	return nil
}
