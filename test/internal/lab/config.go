package lab

import (
	"net/netip"
	"os"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// The administrator that every cluster starts with.
const (
	User     = "app"
	Password = "secret"
)

// Config is a node's warren.toml. It is untyped so that a test can write what
// the daemon must refuse.
type Config map[string]any

// Set gives a value to a dotted key, such as "vip.interface".
func (c Config) Set(key string, value any) {
	name, rest, nested := strings.Cut(key, ".")
	if !nested {
		c[name] = value
		return
	}
	table, ok := c[name].(Config)
	if !ok {
		table = Config{}
		c[name] = table
	}
	table.Set(rest, value)
}

func (n *Node) defaultConfig(ipv6 bool) Config {
	config := Config{
		"node":         n.Name,
		"data_dir":     n.DataDir,
		"cookie_file":  n.CookieFile,
		"default_user": User,
		"default_pass": Password,
		"vip":          Config{"addresses": []string{VIP4.String(), VIP6.String()}},
	}
	for _, host := range n.network.Hosts {
		address := host.IPv4
		if ipv6 {
			address = host.IPv6
		}
		config.Set("nodes."+host.Name, address.String())
	}
	return config
}

// Configure edits the node's configuration file, for its next Start.
func (n *Node) Configure(edit func(Config)) {
	n.t.Helper()
	edit(n.config)
	text, err := toml.Marshal(n.config)
	must(n.t, "encode the configuration of "+n.Name, err)
	must(n.t, "write the configuration of "+n.Name, os.WriteFile(n.ConfigFile, text, 0o600))

	var written struct {
		VIP struct{ Addresses []netip.Prefix }
	}
	n.vips = nil
	if toml.Unmarshal(text, &written) == nil { // else the daemon will not start either
		n.vips = written.VIP.Addresses
	}
}
