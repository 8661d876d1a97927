package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DefaultFile is read when no other is named, as by the packaged unit.
const DefaultFile = "/etc/warren/warren.toml"

const (
	rootDataDir  = "/var/lib/warren"
	maxFileBytes = 1 << 20
)

// Load reads and checks the file at path. An empty path means
// /etc/warren/warren.toml or, if that does not exist, a lone node with default
// settings. The error describes the first mistake and how to fix it.
func Load(path string) (*Config, error) {
	return load(path, thisMachine())
}

// machine is all that the defaults depend on. What could not be found is empty.
type machine struct {
	file     string
	hostName string
	dataDir  string
}

func thisMachine() machine {
	m := machine{dataDir: defaultDataDir(os.Geteuid())}
	if _, err := os.Lstat(DefaultFile); !errors.Is(err, fs.ErrNotExist) {
		m.file = DefaultFile
	}
	m.hostName, _ = os.Hostname()
	return m
}

func defaultDataDir(userID int) string {
	if userID == 0 {
		return rootDataDir
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "warren")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "state", "warren")
	}
	return ""
}

func load(path string, m machine) (*Config, error) {
	c := defaults(m)
	if path != "" {
		var err error
		if c.File, err = filepath.Abs(path); err != nil {
			return nil, fmt.Errorf("%s: %w; give the file's absolute path", path, err)
		}
	}
	if c.File != "" {
		if err := c.readFile(); err != nil {
			return nil, err
		}
	}
	c.fillDefaults(m)
	if err := c.check(); err != nil {
		return nil, err
	}
	return c, nil
}

func defaults(m machine) *Config {
	return &Config{
		File:            m.file,
		DataDir:         m.dataDir,
		DefaultUser:     "guest",
		DefaultPass:     "guest",
		MemoryWatermark: Limit{Relative: 0.4},
		// More than RabbitMQ's 50 MB: etcd takes 64 MB at a time, and exits if it cannot.
		DiskFreeLimit:     Limit{Absolute: 256 << 20},
		Storage:           Storage{ResyncRate: 64 << 20, ScrubRate: 16 << 20, ScrubInterval: 24 * time.Hour},
		Service:           defaultService,
		PartitionHandling: PauseMinority,
		MasterLocator:     "client-local",
		Nodes:             map[string]string{},
		Ports:             Ports{Peer: 25672, EtcdClient: 25679, EtcdPeer: 25680},
		Timeouts: Timeouts{
			Heartbeat:     100 * time.Millisecond,
			Silence:       500 * time.Millisecond,
			Stall:         2 * time.Second,
			Lease:         2 * time.Second,
			RestartWait:   30 * time.Second,
			Handover:      5 * time.Second,
			EtcdHeartbeat: 100 * time.Millisecond,
			EtcdElection:  500 * time.Millisecond,
		},
	}
}

// fillDefaults adds those that depend on what the file has set.
func (c *Config) fillDefaults(m machine) {
	if c.Node == "" {
		c.Node = m.hostName
		if _, listed := c.Nodes[c.Node]; !listed {
			c.Node, _, _ = strings.Cut(m.hostName, ".")
		}
	}
	if len(c.Nodes) == 0 {
		c.Nodes[c.Node] = "127.0.0.1"
	}
	c.Storage.MinCopies = cmp.Or(c.Storage.MinCopies, (c.dataNodes()+1)/2)
	c.TLS.KeyFile = cmp.Or(c.TLS.KeyFile, c.TLS.CertFile)
	c.fillListeners()
	c.Etcd.fillDefaults()
}

// fillListeners leaves room for the other nodes of a cluster on one host.
func (c *Config) fillListeners() {
	var host string
	if own := c.Nodes[c.Node]; len(c.Nodes) > 1 && IsLoopback(own) {
		host = own
	}
	c.Dedup.fillHost(host)
	if !c.sets("listeners.tcp") {
		c.Listeners.TCP = []string{net.JoinHostPort(host, "5672")}
	}
	if !c.sets("listeners.ssl") && c.TLS.CertFile != "" {
		c.Listeners.SSL = []string{net.JoinHostPort(host, "5671")}
	}
	if !c.sets("listeners.http") {
		c.Listeners.HTTP = []string{net.JoinHostPort(host, "15672")}
	}
	if !c.sets("listeners.metrics") {
		c.Listeners.Metrics = []string{net.JoinHostPort(host, "15692")}
	}
}

func (c *Config) readFile() error {
	text, err := ReadText(c.File, maxFileBytes)
	if errors.Is(err, fs.ErrPermission) {
		return c.Problem("", "%w; run as a user who may read it, for example with sudo", err)
	} else if err != nil {
		return c.Problem("", "%w; give the path of a Warren configuration file with --config", err)
	}
	entries, err := c.parse(text)
	if err != nil {
		return err
	}
	c.values = map[string]any{}
	for _, e := range entries {
		c.values[e.key] = e.value
		if section, isNested := nested[e.key]; isNested {
			if err := section.read(c, e.value); err != nil {
				return err
			}
		} else if err := c.apply(e); err != nil {
			return c.problemAt(c.lines[e.key], e.key, err)
		}
	}
	return nil
}

// ReadText returns a file as UTF-8 with no byte order mark. Its errors leave
// naming the file to the caller.
func ReadText(path string, maxBytes int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer file.Close()
	saved, err := io.ReadAll(io.LimitReader(file, int64(maxBytes)+1))
	if err != nil {
		return nil, withoutPath(err)
	}
	if len(saved) > maxBytes {
		return nil, fmt.Errorf("the file is larger than %s", humanize.IBytes(uint64(maxBytes)))
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	return text, err
}

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
