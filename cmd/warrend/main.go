// Warrend is Warren's daemon: an AMQP 0-9-1 broker on a replicated disk, with its failover.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/warrenmq/warren/agent"
	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/cmd/internal/demo"
	"github.com/warrenmq/warren/cmd/internal/shell"
	"github.com/warrenmq/warren/cmd/internal/version"
)

type commandLine struct {
	Version kong.VersionFlag `help:"Print the version."`
	Man     shell.ManFlag    `help:"Print the man page."`

	Run        runCommand        `cmd:"" default:"withargs" help:"Run this node. This is the default."`
	Demo       demoCommand       `cmd:"" help:"Start three nodes on this machine, kill the active, and count the messages."`
	Release    releaseCommand    `cmd:"" help:"Remove the floating addresses that a killed warrend has left on this host."`
	Etcd       etcdCommand       `cmd:"" hidden:""`
	Checkpoint checkpointCommand `cmd:"" hidden:""`
}

type configFlag struct {
	Config string `placeholder:"FILE" help:"The configuration. The default is /etc/warren/warren.toml or, if that is missing, one node with default settings."`
}

type runCommand struct {
	configFlag
	Check bool `help:"Check the configuration and the files that it names, and exit. It may run beside the daemon."`
}

func (c runCommand) Run() error {
	relaxTimers()
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	if c.Check {
		return check(c.Config)
	}
	return agent.Run(untilSignal(), c.Config, agent.Options{
		// This names the running binary even after an upgrade has replaced its file.
		EtcdCommand:       []string{"/proc/self/exe", "etcd"},
		CheckpointCommand: []string{"/proc/self/exe", "checkpoint"},
		Version:           version.String(),
		Log:               newLog(),
		Reload:            reload,
	})
}

func check(file string) error {
	node, err := agent.Check(untilSignal(), file)
	if err == nil {
		_, err = fmt.Printf("The configuration of %s is valid.\n", node)
	}
	return err
}

type releaseCommand struct{ configFlag }

func (c releaseCommand) Run() error { return agent.ReleaseAddresses(c.Config) }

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

// complete also offers the flags of run where that word is left out, as it usually is.
func complete(parser *kong.Kong) {
	if typed := strings.Fields(os.Getenv("COMP_LINE")); len(typed) > 1 && strings.HasPrefix(typed[1], "-") {
		parser.Model.Flags = append(parser.Model.Flags, parser.Model.DefaultCmd.Flags...)
	}
	shell.Complete(parser)
}

func main() {
	parser := kong.Must(new(commandLine),
		kong.Name("warrend"),
		kong.Description("An AMQP 0-9-1 broker that replicates its disk and fails over."),
		kong.Vars{"version": version.String()},
	)
	complete(parser)
	command, err := parser.Parse(os.Args[1:])
	parser.FatalIfErrorf(err)
	command.FatalIfErrorf(command.Run())
}
