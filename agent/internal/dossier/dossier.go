// Package dossier gathers a node's part of a report, and removes its secrets.
package dossier

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/config"
	"github.com/warrenmq/warren/agent/internal/recent"
)

const (
	// LogName is the daemon's recent log, in the data directory and in a report.
	LogName = "warrend.log"
	// readTimeout keeps a disk that hangs from costing the rest of the report.
	readTimeout = 2 * time.Second
)

// Builder scrubs whatever is added.
type Builder struct {
	control.Dossier
	cfg   *config.Config
	scrub func(string) string
}

// Scrubber removes a node's secrets from a text.
func Scrubber(cfg *config.Config) func(string) string {
	var cookies []string
	for _, path := range []string{cfg.CookiePath(), cfg.RetiringCookiePath()} {
		cookie, _ := config.ReadCookieFile(path) // there may be none
		cookies = append(cookies, strings.Split(string(cookie), "\n")...)
	}
	return cfg.Scrubber(cookies...)
}

// Empty takes no node's name for what is about the whole cluster.
func Empty(cfg *config.Config, node string) *Builder {
	return &Builder{Dossier: control.Dossier{Node: node, Files: map[string]string{}}, cfg: cfg, scrub: Scrubber(cfg)}
}

// New starts a node's part with its versions, its settings and etcd's log.
func New(cfg *config.Config, version string) *Builder {
	b := Empty(cfg, cfg.Node)
	kernel, _ := os.ReadFile("/proc/version") // which a sandbox may hide
	b.Add("versions.txt", fmt.Sprintf("warrend: %s\nbuilt with: %s for %s\nprocessors: %d\nkernel: %s\n",
		version, runtime.Version(), runtime.GOARCH, runtime.NumCPU(), strings.TrimSpace(string(kernel))))
	if settings, err := cfg.Sanitized(); err != nil {
		b.Lacks("warren.toml", err)
	} else {
		b.Add("warren.toml", settings)
	}
	if !cfg.Etcd.External() {
		b.AddTail(filepath.Join("etcd", "etcd.log"))
	}
	return b
}

// roleOutput is what on_role_change has printed, which may have secrets that no setting names.
var roleOutput = regexp.MustCompile(`(on_role_change[^\n]*? output=)(?:"(?:[^"\\\n]|\\.)*"|\S+)`)

// Add adds a text.
func (b *Builder) Add(name, text string) {
	b.Files[name] = b.scrub(roleOutput.ReplaceAllString(text, "${1}[hidden]"))
}

// Lacks notes why something is not there.
func (b *Builder) Lacks(what string, why error) {
	b.Missing = append(b.Missing, b.scrub(fmt.Sprintf("%s: %v", what, why)))
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// AddJSON scrubs each string by itself, so that no escape hides a secret and the result is still JSON.
func (b *Builder) AddJSON(name string, value any) {
	encoded, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		b.Lacks(name, err)
		return
	}
	b.Files[name] = string(jsonString.ReplaceAllFunc(encoded, func(literal []byte) []byte {
		var text string
		_ = json.Unmarshal(literal, &text) // it was encoded just now
		literal, _ = json.Marshal(b.scrub(text))
		return literal
	})) + "\n"
}

// AddTail adds the end of a log in the data directory, if that has been written.
func (b *Builder) AddTail(path string) {
	var text string
	read := make(chan error, 1)
	go func() {
		var err error
		text, err = recent.Tail(filepath.Join(b.cfg.DataDir, path))
		read <- err
	}()
	select {
	case err := <-read:
		if err == nil {
			b.Add(filepath.Base(path), text)
		} else if !errors.Is(err, fs.ErrNotExist) {
			b.Lacks(path, err)
		}
	case <-time.After(readTimeout):
		b.Lacks(path, errors.New("the disk does not answer"))
	}
}
