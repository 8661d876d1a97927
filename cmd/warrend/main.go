// Warrend is Warren's daemon: an AMQP 0-9-1 broker on a replicated disk, with its failover.
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/warrenmq/warren/agent"
	"github.com/warrenmq/warren/agent/config"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/cmd/internal/demo"
	"github.com/warrenmq/warren/cmd/internal/version"
)

type commandLine struct {
	Version kong.VersionFlag `help:"Print the version."`

	Run        runCommand        `cmd:"" default:"withargs" help:"Run this node. This is the default."`
	Demo       demoCommand       `cmd:"" help:"Start three nodes on this machine, kill the active, and count the messages."`
	Etcd       etcdCommand       `cmd:"" hidden:""`
	Checkpoint checkpointCommand `cmd:"" hidden:""`
}

type runCommand struct {
	Config string `placeholder:"FILE" help:"The configuration. The default is /etc/warren/warren.toml or, if that is missing, one node with default settings."`
}

func (c runCommand) Run() error {
	relaxTimers()
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	cfg, err := config.Load(c.Config)
	if err != nil {
		return err
	}
	return agent.Run(untilSignal(), cfg, agent.Options{
		// This names the running binary even after an upgrade has replaced its file.
		EtcdCommand:       []string{"/proc/self/exe", "etcd"},
		CheckpointCommand: []string{"/proc/self/exe", "checkpoint"},
		Version:           version.String(),
		Log:               slog.New(slog.NewTextHandler(os.Stderr, nil)),
		Reload:            reload,
	})
}

type demoCommand struct {
	Keep bool `help:"Leave the cluster running, and print how to connect."`
}

func (c demoCommand) Run() error {
	return demo.Run(untilSignal(), os.Stdout, demo.Options{Keep: c.Keep})
}

type etcdCommand struct{}

func (etcdCommand) Run() error { return agent.RunEtcd(os.Stdin, os.Stdout) }

type checkpointCommand struct{}

func (checkpointCommand) Run() error { return broker.RunCheckpoints(os.Stdin, os.Stdout) }

// untilSignal ends at the first SIGTERM or SIGINT. A second one kills the process.
func untilSignal() context.Context {
	ctx, restore := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	context.AfterFunc(ctx, restore)
	return ctx
}

func main() {
	command := kong.Parse(new(commandLine),
		kong.Name("warrend"),
		kong.Description("An AMQP 0-9-1 broker that replicates its disk and fails over."),
		kong.Vars{"version": version.String()},
	)
	command.FatalIfErrorf(command.Run())
}
