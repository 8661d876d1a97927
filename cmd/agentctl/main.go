// Agentctl shows and steers a Warren cluster through the local daemon.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/warrenmq/warren/agent/config"
	"github.com/warrenmq/warren/cmd/internal/render"
	"github.com/warrenmq/warren/cmd/internal/version"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

type commandLine struct {
	Config  string `placeholder:"FILE" help:"The local daemon's configuration (default: /etc/warren/warren.toml, if it exists)."`
	JSON    bool   `help:"Print JSON."`
	Version bool   `help:"Print the version."`

	Status   statusCommand   `cmd:"" help:"Show each node's role, and the reason for it."`
	Failover failoverCommand `cmd:"" help:"Hand the service to another node that is in sync."`
	Drill    drillCommand    `cmd:"" help:"Fail over under test traffic, and report the outage and any loss. All clients reconnect."`
	// None lets a line with no command parse, as --version needs.
	None struct{} `cmd:"" default:"1" hidden:""`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C does not wait for the clean-up
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (exitCode int) {
	var line commandLine
	parser := kong.Must(&line, kong.Name("agentctl"), kong.Writers(stdout, stderr),
		kong.Description("Show and steer a Warren cluster through the local daemon."),
		kong.BindTo(ctx, (*context.Context)(nil)))
	command, err := parser.Parse(args)
	if err == nil && command.Command() == "none" && !line.Version {
		err = errors.New("expected status, failover or drill")
	}
	if err != nil {
		fmt.Fprintf(stderr, "agentctl: %s; see agentctl --help\n", render.Text(err.Error()))
		return exitUsage
	}
	if err := line.execute(command, output{stdout, line.JSON}); err != nil {
		fmt.Fprintf(stderr, "agentctl: %s\n", render.Text(err.Error()))
		return exitFailure
	}
	return 0
}

func (line *commandLine) execute(command *kong.Context, out output) error {
	if line.Version {
		return out.result(map[string]string{"version": version.String()}, "agentctl "+version.String()+"\n")
	}
	settings, err := config.Load(line.Config)
	if err != nil {
		return err
	}
	return command.Run(daemon{settings}, out)
}

// output prints for people or, with --json, for programs.
type output struct {
	to   io.Writer
	json bool
}

func (o output) result(value any, text string) error {
	if o.json {
		return render.JSON(o.to, value)
	}
	_, err := io.WriteString(o.to, text)
	return err
}

func (o output) progress(line string) {
	if !o.json {
		fmt.Fprintln(o.to, render.Text(line))
	}
}
