package broker

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/warrenmq/warren/broker/internal/engine"
	"github.com/warrenmq/warren/broker/internal/mirror"
	"github.com/warrenmq/warren/broker/internal/replay"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

const spoolRetry = time.Second

// HasSpool reports whether a Config.SpoolDir may hold messages that are on no other disk.
func HasSpool(dir string) bool {
	_, err := os.Stat(dir)
	return dir != "" && !errors.Is(err, fs.ErrNotExist)
}

// Spooled counts the messages that this node has confirmed in a minority, and has yet to pass on.
func (s *Service) Spooled() int { return s.engine.Spooled() }

// keepSpool makes the spool when a publish needs it, and removes it once it is empty.
func (s *Service) keepSpool() {
	ctx, cfg := s.engine.Life(), &s.broker.cfg
	for trouble := ""; s.engine.AwaitSpool(ctx) == nil; {
		err := s.useSpool(ctx)
		if err == nil {
			cfg.Log.Info("the spool is empty")
			err = mirror.Discard(cfg.SpoolDir, cfg.SpoolDir+"-trash")
		}
		if err == nil || ctx.Err() != nil {
			continue
		}
		if err.Error() != trouble {
			trouble = err.Error()
			cfg.Log.Error("the spool cannot be used", "directory", cfg.SpoolDir, "error", err)
		}
		select {
		case <-time.After(spoolRetry):
		case <-ctx.Done():
		}
	}
}

func (s *Service) useSpool(ctx context.Context) error {
	cfg := &s.broker.cfg
	self := cfg.Mirrors.Self
	volume, err := replicate.Open(replicate.Config{Dir: cfg.SpoolDir, Cluster: cfg.Mirrors.Cluster, Self: self, Log: cfg.Log})
	if err != nil {
		return err
	}
	defer volume.Close()
	w, err := volume.Lead(ctx, replicate.Record{Epoch: volume.Status().Promised + 1, Primary: self, InSync: replicate.Set{self}, MinCopies: 1})
	if err != nil {
		return err
	}
	spool := replay.Replay{Volume: volume, Log: cfg.Log}
	if err := spool.Reach(ctx, w, w.Append(store.AppendFormat(nil))); err != nil {
		return err
	}
	return s.engine.RunSpool(ctx, engine.Volume{Blocks: volume, Writer: w, Store: spool.Store()})
}
