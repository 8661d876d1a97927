package compat

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/warrenmq/warren/test/compat/internal/differential"
	"github.com/warrenmq/warren/test/compat/internal/sequences"
)

func TestDifferential(t *testing.T) {
	b := startBrokers(t)
	t.Run("definitions make the round trip", b.tradeDefinitions)
	t.Run("redundant messages are shared", b.shareRedundantMessages)
	t.Run("a vhost migrates", b.migrateVhost)
	t.Run("alone", func(t *testing.T) { b.playThemes(t, "4") })
	t.Run("finds a planted fault", func(t *testing.T) { findPlantedFault(t, b.Pair) })
	t.Run("active-active", func(t *testing.T) { b.activeActive(t).playThemes(t, "1") })
	t.Run("shovels and federation join them", b.link)
}

func (b *brokers) playThemes(t *testing.T, defaultSeeds string) {
	seeds, err := strconv.ParseUint(cmp.Or(os.Getenv("WARREN_SEEDS"), defaultSeeds), 10, 32)
	if err != nil {
		t.Fatalf("WARREN_SEEDS must be the number of seeds for each theme: %v", err)
	}
	for _, theme := range sequences.Themes {
		t.Run(theme.Name, func(t *testing.T) {
			for seed := range seeds {
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { b.requireAlike(t, theme.Steps(seed)) })
			}
		})
	}
}

func (b *brokers) requireAlike(t *testing.T, steps []string) {
	t.Helper()
	for _, avoided := range b.avoided {
		steps = slices.DeleteFunc(steps, avoided.MatchString)
	}
	found, err := b.Compare(t.Context(), steps)
	must(t, err)
	if found != nil {
		shrunk, err := b.Shrink(t.Context(), found)
		t.Errorf("the brokers differ %s", shrunk)
		must(t, err)
	}
}

// findPlantedFault makes Warren seem to lose what is rejected for requeueing.
func findPlantedFault(t *testing.T, pair differential.Pair) {
	dial := pair.Subject.Dial
	pair.Subject.Dial = func(ctx context.Context) (net.Conn, error) {
		conn, err := dial(ctx)
		return neverRequeues{conn}, err
	}
	needed := []string{
		`A1 queue.declare queue="a"`,
		`A1 basic.publish routing-key="a", body="m1"`,
		`A1 basic.get queue="a"`,
		`A1 basic.reject held=0, requeue=true`,
	}
	var steps []string
	for _, step := range needed {
		steps = append(steps, `B1 queue.declare queue="b"`, step, `B1 basic.publish routing-key="b"`)
	}
	found, err := pair.Compare(t.Context(), steps)
	must(t, err)
	if found == nil {
		t.Fatal("a lost message went unnoticed")
	}
	shrunk, err := pair.Shrink(t.Context(), found)
	must(t, err)
	if !slices.Equal(shrunk.Steps, needed) {
		t.Errorf("the difference is not in its shortest form: %s", shrunk)
	}
}

type neverRequeues struct{ net.Conn }

func (c neverRequeues) Write(frames []byte) (int, error) {
	const methodAt, requeueAt = 7, 19
	if basicReject := []byte{0, 60, 0, 90}; bytes.HasPrefix(frames[methodAt:], basicReject) {
		frames = slices.Clone(frames)
		frames[requeueAt] = 0
	}
	return c.Conn.Write(frames)
}
