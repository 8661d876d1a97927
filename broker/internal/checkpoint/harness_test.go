package checkpoint

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "serve" {
		if Serve(os.Stdin, os.Stdout) != nil {
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

func childCommand() []string { return []string{os.Args[0], "serve"} }

// rig is an open DB whose discards are counted.
type rig struct {
	*DB
	t             testing.TB
	discards      atomic.Int32
	blamedCrashes atomic.Bool
}

func open(t testing.TB, dir string, command []string) *rig {
	r := &rig{t: t}
	r.DB = Open(Config{Dir: dir, Command: command, Log: slog.New(slog.NewTextHandler(r, nil))})
	t.Cleanup(r.Close)
	return r
}

func (r *rig) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("discarded the checkpoint")) {
		r.discards.Add(1)
		r.blamedCrashes.Store(bytes.Contains(line, []byte("times in a row")))
	}
	return r.t.Output().Write(line)
}

// kill sends SIGKILL to the child, once there is one.
func (r *rig) kill() {
	var state *childState
	eventually(r.t, "a child runs", func() bool { state = r.supervisor.state.Load(); return state.child != nil })
	state.child.kill()
	<-state.outdated
}

// crash ends the parent and the child without another save.
func (r *rig) crash() {
	c := r.supervisor.state.Load().child
	c.kill()
	r.end()
	r.workers.Wait()
}

func flush(t testing.TB, s *Shelf) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if err := s.Flush(ctx); err != nil {
		t.Fatal(err)
	}
}

// getPatiently tries again only if the machine is so busy that the read has timed out.
func getPatiently(t testing.TB, s *Shelf, key string) (value []byte) {
	t.Helper()
	var err error
	eventually(t, "a get is answered", func() bool {
		value, err = s.Get(key)
		return err == nil || !strings.Contains(err.Error(), "did not answer within")
	})
	must(t, err)
	return value
}

// contents tries again, since a busy machine may take longer than a read waits.
func contents(t testing.TB, s *Shelf, prefix string) (all map[string][]byte) {
	t.Helper()
	eventually(t, "a scan succeeds", func() bool {
		all = map[string][]byte{}
		last := ""
		err := s.Scan(prefix, func(key string, value []byte) {
			if key <= last || !strings.HasPrefix(key, prefix) {
				t.Fatalf("a scan for %q gave %q after %q", prefix, key, last)
			}
			last, all[key] = key, value
		})
		if err != nil {
			t.Log(err)
		}
		return err == nil
	})
	return all
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

// filled has count keys, whose values are size times the byte fill, or nil if size is negative.
func filled(prefix string, count, size int, fill byte) map[string][]byte {
	changes := map[string][]byte{}
	for i := range count {
		var value []byte
		if size >= 0 {
			value = bytes.Repeat([]byte{fill}, size)
		}
		changes[fmt.Sprintf("%s%08d", prefix, i)] = value
	}
	return changes
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t testing.TB, s *Shelf, changes map[string][]byte) {
	t.Helper()
	s.Put(changes)
	flush(t, s)
}

func requireContents(t *testing.T, s *Shelf, want map[string][]byte) {
	t.Helper()
	if got := contents(t, s, ""); !maps.EqualFunc(got, want, bytes.Equal) {
		t.Fatalf("the shelf's %d keys differ from the %d wanted", len(got), len(want))
	}
}
