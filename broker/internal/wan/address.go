package wan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	maxAddresses          = 16
	defaultHeartbeat      = 10 * time.Second
	defaultConnectTimeout = 10 * time.Second
)

// address is a URI, taken apart. No error here repeats one, since it may hold a password.
type address struct {
	secure bool
	// hostPort is empty for this cluster, and vhost if the URI names none.
	hostPort, vhost           string
	user, password, mechanism string
	heartbeat, connectTimeout time.Duration

	authorityFile, certificateFile, keyFile string
	serverName                              string
	unverified                              bool
}

var errBadURI = errors.New("a URI is not valid; write it as amqp://USER:PASSWORD@HOST:PORT/VHOST, with special characters percent-encoded, or as amqp:///VHOST for this cluster")

func parseAddress(uri string) (address, error) {
	u, err := url.Parse(uri)
	// An @ after the host is the sign of a password with a bare / ? or # in it.
	if err != nil || u.Scheme != "amqp" && u.Scheme != "amqps" || u.Opaque != "" || strings.Contains(uri, "#") || strings.Contains(u.EscapedPath()+u.RawQuery, "@") {
		return address{}, errBadURI
	}
	a := address{secure: u.Scheme == "amqps", vhost: strings.TrimPrefix(u.Path, "/"), user: "guest", password: "guest"}
	port := "5672"
	if a.secure {
		port = "5671"
	}
	port = cmp.Or(u.Port(), port)
	switch number, err := strconv.ParseUint(port, 10, 16); {
	case err != nil || number == 0 || len(a.vhost) > maxNameBytes || u.Hostname() == "" && (u.Host != "" || a.secure):
		return address{}, errBadURI
	case u.Host != "":
		a.hostPort = net.JoinHostPort(u.Hostname(), port)
	}
	if u.User != nil {
		a.user = u.User.Username()
		a.password, _ = u.User.Password()
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return address{}, errBadURI
	}
	return a, a.takeOptions(query)
}

func (a *address) takeOptions(query url.Values) (err error) {
	a.authorityFile, a.certificateFile, a.keyFile = query.Get("cacertfile"), query.Get("certfile"), query.Get("keyfile")
	a.mechanism, a.unverified = strings.ToLower(cmp.Or(query.Get("auth_mechanism"), "plain")), query.Get("verify") == "verify_none"
	if name := query.Get("server_name_indication"); name != "disable" {
		a.serverName = name
	}
	switch {
	case query.Has("password"):
		return unsupported("a URI's key file cannot have a password; store the key without one")
	case a.mechanism != "plain" && a.mechanism != "amqplain" && a.mechanism != "external":
		return unsupported("a URI's auth_mechanism must be plain, amqplain or external")
	case (a.certificateFile == "") != (a.keyFile == ""):
		return errors.New("a URI needs both certfile and keyfile, or neither")
	case a.namesFiles() && !a.secure:
		return errors.New("a URI names files for TLS, so it must start with amqps://")
	}
	if a.heartbeat, err = durationOption(query, "heartbeat", time.Second, defaultHeartbeat); err != nil {
		return err
	}
	a.connectTimeout, err = durationOption(query, "connection_timeout", time.Millisecond, defaultConnectTimeout)
	return err
}

func durationOption(query url.Values, name string, unit, usual time.Duration) (time.Duration, error) {
	count, err := strconv.ParseUint(cmp.Or(query.Get(name), "0"), 10, 32)
	if most := uint64(time.Hour / unit); err != nil || count > most {
		return 0, fmt.Errorf("a URI's %s must be a whole number up to %d", name, most)
	}
	return cmp.Or(time.Duration(count)*unit, usual), nil
}

func (a address) local() bool { return a.hostPort == "" }

func (a address) namesFiles() bool { return a.authorityFile != "" || a.certificateFile != "" }

// String has no login and no options.
func (a address) String() string {
	scheme := "amqp://"
	if a.secure {
		scheme = "amqps://"
	}
	return scheme + a.hostPort + "/" + url.PathEscape(a.vhost)
}

// addresses are the ways to one broker. In JSON they are a URI or a list of them.
type addresses []address

func (all *addresses) UnmarshalJSON(text []byte) error {
	uris, ok := urisIn(text)
	if !ok || len(uris) > maxAddresses {
		return fmt.Errorf("give a URI, or a list of up to %d", maxAddresses)
	}
	*all = nil
	for _, uri := range uris {
		a, err := parseAddress(uri)
		if err != nil {
			return err
		}
		*all = append(*all, a)
	}
	return nil
}

func urisIn(text json.RawMessage) (uris []string, ok bool) {
	if json.Unmarshal(text, &uris) == nil {
		return uris, true
	}
	uris = make([]string, 1)
	return uris, json.Unmarshal(text, &uris[0]) == nil
}

// within gives a virtual host to those that name none.
func (all addresses) within(vhost string) (complete addresses) {
	for _, a := range all {
		a.vhost = cmp.Or(a.vhost, vhost)
		complete = append(complete, a)
	}
	return complete
}

func (all addresses) overlap(others addresses) bool {
	for _, a := range all {
		for _, b := range others {
			if a.hostPort == b.hostPort && a.vhost == b.vhost {
				return true
			}
		}
	}
	return false
}
