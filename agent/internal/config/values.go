package config

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	maxNodeNameBytes   = 64
	maxHostNameBytes   = 253
	maxCredentialBytes = 255
	maxInterfaceBytes  = 15 // Linux's IFNAMSIZ, less the NUL
	maxListeners       = 16
	minTimeout         = time.Millisecond
	maxTimeout         = time.Hour
)

var (
	plainName = regexp.MustCompile(`^[\w.-]+$`)
	// The last label has a letter, so that a mistyped IP address does not pass.
	hostName = regexp.MustCompile(`^(\w[\w-]*\.)*(\w[\w-]*)?[A-Za-z][\w-]*\.?$`)
)

func readString(value any) (string, error) {
	text, ok := value.(string)
	switch {
	case !ok:
		return "", errors.New("must be text in quotes")
	case text == "":
		return "", errors.New("is empty")
	case strings.ContainsFunc(text, unicode.IsControl):
		return "", errors.New(`holds a control character (inside double quotes, \ starts an escape)`)
	}
	return text, nil
}

// readList takes a single value as a list of one. It also takes a table, since
// rabbitmq.conf names each entry: listeners.tcp.default = 5672.
func readList[T any](value any, limit int, read func(any) (T, error)) ([]T, error) {
	values, ok := value.([]any)
	if named, isTable := value.(map[string]any); isTable {
		for _, name := range slices.Sorted(maps.Keys(named)) {
			values = append(values, named[name])
		}
	} else if !ok {
		values = []any{value}
	}
	if len(values) > limit {
		return nil, fmt.Errorf("has %d entries, and the limit is %d", len(values), limit)
	}
	var list []T
	for _, value := range values {
		item, err := read(value)
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	return list, nil
}

func listOf[T any](limit int, read func(any) (T, error)) func(any) ([]T, error) {
	return func(value any) ([]T, error) { return readList(value, limit, read) }
}

func readNodeName(value any) (string, error) {
	name, err := readString(value)
	if err == nil && (!plainName.MatchString(name) || len(name) > maxNodeNameBytes) {
		err = fmt.Errorf("a node's name is up to %d letters, digits, dots, dashes and underscores", maxNodeNameBytes)
	}
	return name, err
}

func readCredential(value any) (string, error) {
	text, err := readString(value)
	if len(text) > maxCredentialBytes {
		err = fmt.Errorf("is longer than %d bytes", maxCredentialBytes)
	}
	return text, err
}

func readPath(value any, configFile string) (string, error) {
	path, err := readString(value)
	switch {
	case err != nil:
		return "", err
	case strings.HasPrefix(path, "~"), strings.HasPrefix(path, "$"):
		return "", errors.New("needs a full path, since ~ and variables are not expanded")
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	}
	return filepath.Join(filepath.Dir(configFile), path), nil
}

func readInterface(value any) (string, error) {
	name, err := readString(value)
	if len(name) > maxInterfaceBytes || strings.ContainsAny(name, " /:") {
		err = fmt.Errorf("an interface's name is up to %d bytes, with no space, slash or colon", maxInterfaceBytes)
	}
	return name, err
}

func readDuration(value any) (time.Duration, error) {
	text, _ := value.(string)
	duration, err := time.ParseDuration(text)
	switch {
	case err != nil:
		return 0, errors.New("must be a number and a unit (ms, s or m), in quotes")
	case duration < minTimeout || duration > maxTimeout || duration%time.Millisecond != 0:
		return 0, errors.New("must be whole milliseconds, from 1ms to 1h")
	}
	return duration, nil
}

func readPort(value any) (uint16, error) {
	if number, ok := value.(int64); ok {
		value = strconv.FormatInt(number, 10)
	}
	text, _ := value.(string)
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("a port is a whole number from 1 to 65535")
	}
	return uint16(port), nil
}

// canonicalHost spells equal addresses the same.
func canonicalHost(text string) (host string, ok bool) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return ip.Unmap().String(), !ip.IsMulticast() && ip.Zone() == ""
	}
	return strings.ToLower(text), len(text) <= maxHostNameBytes && hostName.MatchString(text)
}

// readNodeAddress does not repeat a bad value: any key below [nodes] gets here,
// a misplaced and misspelt password too.
func readNodeAddress(value any) (string, error) {
	text, err := readString(value)
	if err != nil {
		return "", err
	}
	host, ok := canonicalHost(text)
	if ok && !isWildcard(host) {
		return host, nil
	}
	if _, port, err := net.SplitHostPort(text); err == nil && port != "" {
		return "", errors.New("takes no port, since [ports] sets those")
	}
	return "", errors.New("is not one machine's IP address or host name")
}

func readListeners(value any) ([]string, error) {
	if value == "none" {
		return nil, nil
	}
	return readList(value, maxListeners, readListener)
}

func readListener(value any) (string, error) {
	text, _ := value.(string)
	if port, ok := strings.CutPrefix(text, ":::"); ok { // how rabbitmq.conf says [::]
		text = "[::]:" + port
	}
	host, port, err := net.SplitHostPort(text)
	if err == nil {
		value = port
	} else if strings.ContainsAny(text, ".:") {
		return "", fmt.Errorf("%.80q is not PORT, :PORT, HOST:PORT or [IPv6]:PORT", text)
	}
	number, err := readPort(value)
	if err != nil {
		return "", err
	}
	host, ok := canonicalHost(host)
	if !ok && host != "" {
		return "", fmt.Errorf("%.80q is not an IP address or host name to listen on", host)
	}
	return net.JoinHostPort(host, strconv.Itoa(int(number))), nil
}

func readVIP(value any) (netip.Prefix, error) {
	text, err := readString(value)
	if err != nil {
		return netip.Prefix{}, err
	}
	if _, err := netip.ParseAddr(text); err == nil {
		return netip.Prefix{}, fmt.Errorf("%.80q lacks its network's prefix length", text)
	}
	vip, err := netip.ParsePrefix(text)
	ip := vip.Addr()
	switch {
	case err != nil || vip.Bits() == 0 || ip.Is4In6():
		return vip, fmt.Errorf("%.80q is not an IP address with a prefix length", text)
	case !ip.IsGlobalUnicast() && !ip.IsLinkLocalUnicast():
		return vip, fmt.Errorf("%s cannot move between machines", ip)
	case vip == vip.Masked() && vip.Bits() < ip.BitLen()-1:
		return vip, fmt.Errorf("%s is a whole network, not an address in it", vip)
	}
	return vip, nil
}

func isWildcard(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return host == "" || ip.IsUnspecified()
}

// IsLoopback reports whether only the host itself can reach a node's address.
func IsLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback()
}

func oneOf(choices ...string) func(any) (string, error) {
	return func(value any) (string, error) {
		text, _ := value.(string)
		if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) }); i >= 0 {
			return choices[i], nil
		}
		return "", fmt.Errorf("the choices are %s", strings.Join(choices, ", "))
	}
}

func wholeNumber(least, most int64) func(any) (int, error) {
	return func(value any) (int, error) {
		number, ok := value.(int64)
		if !ok || number < least || number > most {
			return 0, fmt.Errorf("must be a whole number from %d to %d", least, most)
		}
		return int(number), nil
	}
}
