// Package setup writes the files of a new node.
package setup

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/warrenmq/warren/agent/config"
)

const (
	usualConfigFile = "/etc/warren/warren.toml"
	usualDataDir    = "/var/lib/warren"
	maxFileBytes    = 1 << 20
	passwordBytes   = 16
)

// Node is what the operator asks for.
type Node struct {
	ConfigFile, Name, DataDir, User string
	// Nodes are each NAME=ADDRESS.
	Nodes, Witnesses, VIPs []string
	// CookieFrom and PasswordFrom are files, or empty.
	CookieFrom, PasswordFrom string
}

// Outcome is what was done, and what the operator does next.
type Outcome struct {
	ConfigFile string   `json:"config_file"`
	User       string   `json:"user"`
	Wrote      []string `json:"wrote"`
	Next       []string `json:"next"`
}

// settings is the file, in its order.
type settings struct {
	Node       string            `toml:"node"`
	DataDir    string            `toml:"data_dir"`
	CookieFile string            `toml:"cookie_file"`
	User       string            `toml:"default_user"`
	Password   string            `toml:"default_pass"`
	Witnesses  []string          `toml:"witnesses,omitempty"`
	Nodes      map[string]string `toml:"nodes,omitempty"`
	VIP        struct {
		Addresses []string `toml:"addresses"`
	} `toml:"vip,omitempty"`
}

// Write checks everything first, and writes the configuration last, so it can be run again after a failure.
func Write(n Node) (done Outcome, err error) {
	if n.ConfigFile, err = filepath.Abs(cmp.Or(n.ConfigFile, usualConfigFile)); err != nil {
		return done, err
	}
	comments, err := commentsIn(n.ConfigFile)
	if err != nil {
		return done, err
	}
	s, err := n.settings()
	if err != nil {
		return done, err
	}
	cookie, isFresh, err := n.cookie(s)
	if err != nil {
		return done, err
	}
	if s.Password, err = n.password(cookie); err != nil {
		return done, err
	}
	text, err := s.checkedText()
	if err != nil {
		return done, err
	}
	if err := checkBlank(s.DataDir); err != nil {
		return done, err
	}

	wrote, err := install(n.ConfigFile, append(comments, text...), s, cookie)
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w; run agentctl with sudo", err)
	}
	return Outcome{ConfigFile: n.ConfigFile, User: s.User, Wrote: wrote, Next: n.nextSteps(s, isFresh)}, err
}

// commentsIn returns a file that sets nothing, as the package's does, for the settings to go under it.
func commentsIn(path string) ([]byte, error) {
	text, err := config.ReadText(path, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; run agentctl with sudo", path, err)
	}
	var keys map[string]any
	if toml.Unmarshal(text, &keys) != nil || len(keys) > 0 {
		return nil, fmt.Errorf("%s has settings already, so nothing was written; edit it, or move it aside", path)
	}
	return append(bytes.TrimSpace(text), "\n\n"...), nil
}

func (n Node) settings() (s settings, err error) {
	s = settings{Node: n.Name, CookieFile: filepath.Join(filepath.Dir(n.ConfigFile), "cookie"), User: n.User, Witnesses: trimmed(n.Witnesses), Nodes: map[string]string{}}
	s.VIP.Addresses = trimmed(n.VIPs)
	for _, entry := range trimmed(n.Nodes) {
		name, address, found := strings.Cut(entry, "=")
		if name = strings.TrimSpace(name); !found {
			return s, fmt.Errorf("--nodes has %q; give each as NAME=ADDRESS, as in --nodes n1=10.77.0.1,n2=10.77.0.2", entry)
		} else if _, repeated := s.Nodes[name]; repeated {
			return s, fmt.Errorf("--nodes has %q twice; give each node a name of its own", name)
		}
		s.Nodes[name] = strings.TrimSpace(address)
	}
	if s.Node == "" {
		s.Node, _ = os.Hostname() // the check says so if it is no use
		if _, listed := s.Nodes[s.Node]; !listed {
			s.Node, _, _ = strings.Cut(s.Node, ".")
		}
	}
	if _, listed := s.Nodes[s.Node]; !listed && len(s.Nodes) > 0 {
		return s, fmt.Errorf("this node is called %q, which is not in --nodes; say which it is with --node", s.Node)
	}
	s.DataDir, err = filepath.Abs(n.DataDir)
	return s, err
}

func trimmed(list []string) (entries []string) {
	for _, entry := range list {
		if entry = strings.TrimSpace(entry); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

// cookie lets only the first node make one, since nodes with a cookie each would never meet.
func (n Node) cookie(s settings) (cookie []byte, isFresh bool, err error) {
	held, err := config.ReadCookieFile(s.CookieFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, false, err
	}
	if n.CookieFrom != "" {
		if cookie, err = config.ReadCookieFile(n.CookieFrom); err == nil && held != nil && !bytes.Equal(held, cookie) {
			err = fmt.Errorf("%s holds another cookie than %s, so nothing was written; move it aside, or leave out --cookie", s.CookieFile, n.CookieFrom)
		}
		return cookie, false, err
	}
	if held != nil {
		return held, false, nil
	}
	if nodes := trimmed(n.Nodes); len(nodes) > 0 {
		if first, _, _ := strings.Cut(nodes[0], "="); strings.TrimSpace(first) != s.Node {
			return nil, false, fmt.Errorf("%s needs the cookie of %s, the first in --nodes; run agentctl init there, copy %s here, and name the copy with --cookie", s.Node, first, s.CookieFile)
		}
	}
	return []byte(rand.Text() + rand.Text()), true, nil
}

// password must be the same everywhere, since any node may be the one that makes the user. It does not give the cookie away.
func (n Node) password(cookie []byte) (string, error) {
	if n.PasswordFrom != "" {
		text, err := config.ReadText(n.PasswordFrom, maxFileBytes)
		if err != nil {
			return "", fmt.Errorf("cannot read the password in %s: %w", n.PasswordFrom, err)
		}
		return strings.TrimRight(string(text), "\r\n"), nil
	}
	mac := hmac.New(sha256.New, cookie)
	mac.Write([]byte("warren default_pass " + n.User))
	return hex.EncodeToString(mac.Sum(nil)[:passwordBytes]), nil
}

// checkedText has the daemon's own reader judge the settings.
func (s settings) checkedText() ([]byte, error) {
	text, err := toml.Marshal(s)
	if err != nil {
		return nil, err
	}
	draft, err := os.CreateTemp("", "warren-*.toml")
	if err != nil {
		return nil, err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(text)
	if err := errors.Join(err, draft.Close()); err != nil {
		return nil, err
	}
	if _, err := config.Load(draft.Name()); err != nil {
		_, problem, _ := strings.Cut(strings.TrimPrefix(err.Error(), draft.Name()), " ") // after the line's number
		return nil, fmt.Errorf("nothing was written, because of a mistake in the flags: %s", problem)
	}
	return text, nil
}

func checkBlank(dataDir string) error {
	entries, err := os.ReadDir(dataDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; run agentctl with sudo, or name another --data-dir", err)
	}
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() != "lost+found" }) {
		return fmt.Errorf("%s is not empty, so nothing was written; if it is this node's, put its configuration back, and otherwise move it aside or name another --data-dir", dataDir)
	}
	return nil
}

func (n Node) nextSteps(s settings, freshCookie bool) []string {
	start, agentctl := "systemctl enable --now warrend", "agentctl"
	if n.ConfigFile != usualConfigFile {
		start, agentctl = "warrend --config "+n.ConfigFile, "agentctl --config "+n.ConfigFile
	} else if s.DataDir != usualDataDir {
		start = "systemctl daemon-reload && " + start
	}
	steps := []string{"Start this node: " + start}
	switch {
	case len(s.Nodes) > 1 && freshCookie:
		steps = append(steps, fmt.Sprintf("Copy %s to each other node, and run the same agentctl init there, with its own --node and with --cookie COPY", s.CookieFile))
	case len(s.Nodes) == 0 && !freshCookie:
		return append(steps, fmt.Sprintf("Join the cluster: %s join_cluster MEMBER", agentctl))
	}
	return append(steps, fmt.Sprintf("Once every node runs: %s doctor", agentctl))
}
