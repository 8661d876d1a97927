package etcd

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.uber.org/zap"

	"github.com/warrenmq/warren/agent/internal/pki"
)

const (
	firstRestartWait = 100 * time.Millisecond
	maxRestartWait   = 2 * time.Second
	// A member that ends this soon, so many times in a row, has bad data: etcd
	// panics on a log that has gone back in time, and exits on a damaged one.
	shortLife      = 10 * time.Second
	maxShortLives  = 3
	maxStderrBytes = 1 << 10
)

// Supervisor keeps a node's member running. It is a process of its own because
// etcd exits when its disk fails, and the node must be able to say so.
type Supervisor struct {
	// Command starts a process that calls RunChild.
	Command            []string
	Name, Dir, Cluster string
	// PeerURLs has every node's, by name.
	PeerURLs map[string]string
	// Founders names the first members.
	Founders            []string
	Peer, Client        Endpoint
	Heartbeat, Election time.Duration
	Credentials         *pki.Credentials
	// Others is used to rejoin when the member's data is missing or bad.
	Others *Client

	// MayFound reports whether the member is a founder that has never run.
	MayFound func() bool
	// MayRejoin fails unless etcd's roster has a seat for the node.
	MayRejoin func(context.Context) error
	// DiskWorks keeps a full or failing disk from being taken for bad data.
	DiskWorks func() bool
	// Started is called each time that the member is up.
	Started func() error
	// Bare is told whether the member lacks data that it can use.
	Bare func(bool)
	// Trouble is told why the member is down, and nil when it is up.
	Trouble func(error)

	shortLives int
	// enlistedAs is the id under which the member last started without data.
	enlistedAs uint64
}

// Run returns once ctx has ended and the member has stopped.
func (s *Supervisor) Run(ctx context.Context) {
	for wait := firstRestartWait; ; wait = min(2*wait, maxRestartWait) {
		began := time.Now()
		err := s.runOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		s.Trouble(err)
		if time.Since(began) > time.Minute {
			wait = firstRestartWait
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

func (s *Supervisor) runOnce(ctx context.Context) error {
	if err := s.writeCredentials(); err != nil {
		return err
	}
	l, err := s.plan(ctx)
	if err != nil {
		return err
	}
	child := exec.CommandContext(ctx, s.Command[0], s.Command[1:]...)
	child.Args[0] = os.Args[0]
	stdin, err := child.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := child.StdoutPipe()
	if err != nil {
		return err
	}
	var stderr firstBytes
	child.Stderr, child.Cancel, child.WaitDelay = &stderr, stdin.Close, 2*stopGrace
	if err := child.Start(); err != nil {
		return err
	}

	born := time.Now()
	if json.NewEncoder(stdin).Encode(l) == nil && bufio.NewScanner(stdout).Scan() {
		s.Trouble(s.Started())
	}
	err = child.Wait()
	said, _, _ := strings.Cut(string(stderr), "\n")
	killed := child.ProcessState.ExitCode() < 0
	if s.shortLives++; time.Since(born) > shortLife || killed || !s.DiskWorks() || strings.Contains(said, cannotListen) {
		s.shortLives = 0
	}
	return fmt.Errorf("%s; see %s", cmp.Or(said, fmt.Sprint("its process ended with ", err)), filepath.Join(s.Dir, logName))
}

func (s *Supervisor) plan(ctx context.Context) (launch, error) {
	l := launch{
		Name: s.Name, Dir: s.Dir, Cluster: s.Cluster, Founding: s.MayFound(),
		Peer: s.Peer, Client: s.Client, Heartbeat: s.Heartbeat, Election: s.Election,
	}
	if err := s.dropReplacedData(); err != nil {
		return l, err
	}
	logged, err := hasLog(s.data())
	if err != nil {
		return l, err
	}
	if logged && l.Founding && neverBegan(s.data()) {
		if err := os.RemoveAll(s.data()); err != nil {
			return l, err
		}
	}
	members := []string{s.Name + "=" + s.PeerURLs[s.Name]}
	for _, name := range s.Founders {
		if url := s.PeerURLs[name]; name != s.Name && url != "" {
			members = append(members, name+"="+url)
		}
	}
	bare := !l.Founding && !logged || s.shortLives >= maxShortLives
	if !logged {
		s.enlistedAs = 0 // a learner that never began a log can be used again
	}
	if s.Bare(bare); bare {
		// While it cannot rejoin, its own data is still the best that it has.
		if enlisted, err := s.rejoin(ctx); err == nil {
			members, l.Founding = enlisted, false
		} else if !logged && !l.Founding {
			return l, fmt.Errorf("it has no data, and cannot rejoin yet: %w", err)
		}
	}
	l.Members = strings.Join(members, ",")
	return l, nil
}

// rejoin gives up the member's data, once a quorum of the others has taken it
// back as a learner. It returns all the members, each as NAME=URL.
func (s *Supervisor) rejoin(ctx context.Context) (urls []string, err error) {
	if err := s.MayRejoin(ctx); err != nil {
		return nil, err
	}
	members, err := s.Others.enlist(ctx, s.Name, s.PeerURLs[s.Name], s.enlistedAs)
	if err != nil {
		return nil, err
	}
	for _, member := range members {
		name := fmt.Sprintf("#%x", member.ID) // etcd matches them by their URLs
		if member.PeerURLs[0] == s.PeerURLs[s.Name] {
			name, s.enlistedAs = s.Name, member.ID
		}
		urls = append(urls, name+"="+member.PeerURLs[0])
	}
	s.shortLives = 0
	return urls, os.RemoveAll(s.data())
}

func (s *Supervisor) data() string { return filepath.Join(s.Dir, dataPrefix+s.Cluster) }

// dropReplacedData removes what the etcds of earlier charters have left.
func (s *Supervisor) dropReplacedData() error {
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if path := filepath.Join(s.Dir, entry.Name()); strings.HasPrefix(entry.Name(), dataPrefix) && path != s.data() {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

// hasLog differs from etcd's wal.Exist in not taking a failed read for an empty directory.
func hasLog(data string) (bool, error) {
	files, err := os.ReadDir(filepath.Join(data, "member", "wal"))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return slices.ContainsFunc(files, func(file fs.DirEntry) bool { return filepath.Ext(file.Name()) == ".wal" }), err
}

// neverBegan reports whether a founder died between making its log and writing
// the members to it. etcd would take that for a cluster with no members, and wait for ever.
func neverBegan(data string) bool {
	state, err := wal.Verify(zap.NewNop(), filepath.Join(data, "member", "wal"), &walpb.Snapshot{})
	return err == nil && state.GetTerm() == 0
}

// writeCredentials is needed because etcd takes certificates from files only.
func (s *Supervisor) writeCredentials() error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(s.Dir, authorityName), s.Credentials.Authority, 0o600),
		os.WriteFile(filepath.Join(s.Dir, certificateName), s.Credentials.Certificate, 0o600),
		os.WriteFile(filepath.Join(s.Dir, keyName), s.Credentials.Key, 0o600),
	)
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), maxStderrBytes-len(*b))]...)
	return len(p), nil
}
