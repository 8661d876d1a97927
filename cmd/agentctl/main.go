// Agentctl shows and steers a Warren cluster through the local daemon or any node.
//
// Start with commandLine, whose groups lead to the files. Each command is a struct
// of its flags and arguments, whose Run method kong calls, mostly with a session.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/warrenmq/warren/agent/config"
	"github.com/warrenmq/warren/cmd/internal/shell"
	"github.com/warrenmq/warren/cmd/internal/version"
)

// options may stand before or after the command, as with rabbitmqctl.
type options struct {
	Config         string        `placeholder:"FILE" help:"The local daemon's configuration (default: /etc/warren/warren.toml, if it exists)."`
	Vhost          *string       `short:"p" placeholder:"VHOST" help:"The virtual host (default: /, or all for connections, channels and links)."`
	JSON           bool          `help:"Print JSON."`
	Formatter      string        `enum:"table,json" default:"table" help:"table, or json for the same as --json."`
	Quiet          bool          `short:"q" help:"Print only the result."`
	Silent         bool          `short:"s" help:"Both --quiet and --no-table-headers."`
	NoTableHeaders bool          `help:"Leave out the names of a list's columns."`
	Yes            bool          `short:"y" help:"Destroy messages, or replace a file, without asking."`
	Timeout        uint16        `short:"t" default:"60" placeholder:"SECONDS" help:"How long to wait for the broker's answer."`
	Version        bool          `help:"Print the version."`
	Man            shell.ManFlag `help:"Print the man page."`

	remoteOptions
}

type clusterCommands struct {
	Init            initCommand            `cmd:"" help:"Write the configuration, login and cookie of a new node. It overwrites nothing."`
	Status          statusCommand          `cmd:"" help:"Show each node's role, and the reason for it."`
	ClusterStatus   clusterStatusCommand   `cmd:"" name:"cluster_status" help:"Show the nodes, the mode, alarms and partitions, as rabbitmqctl does."`
	Failover        failoverCommand        `cmd:"" help:"Hand the service to another node that is in sync."`
	Fence           fenceCommand           `cmd:"" help:"Turn a node off through its fence devices, test them, or confirm that a node is off."`
	Verify          verifyCommand          `cmd:"" help:"Have every node read its copy and repair it, compare the copies, and name any lost messages."`
	Drill           drillCommand           `cmd:"" help:"Fail over under test traffic, and report the outage and any loss. The active's clients reconnect."`
	Bench           benchCommand           `cmd:"" help:"Put load on this cluster or any other broker, and report rates and latencies."`
	Reload          reloadCommand          `cmd:"" help:"Make this node read its cookie, [ssl_options] and its certificate again."`
	MemoryWatermark memoryWatermarkCommand `cmd:"" name:"set_vm_memory_high_watermark" help:"Move every node's memory alarm, until it restarts."`
	DiskFreeLimit   diskFreeLimitCommand   `cmd:"" name:"set_disk_free_limit" help:"Move every node's disk alarm, until it restarts."`
}

type commandLine struct {
	options

	Cluster     clusterCommands    `embed:"" group:"The cluster:"`
	Membership  membershipCommands `embed:"" group:"Membership and addresses:"`
	Placement   placementCommands  `embed:"" group:"Where the service runs:"`
	SharedDisk  sharedDiskCommands `embed:"" group:"A shared disk:"`
	Checks      doctorCommands     `embed:"" group:"Finding faults:"`
	Backups     backupCommands     `embed:"" group:"Backups:"`
	Definitions definitionCommands `embed:"" group:"Definitions:"`
	Users       userCommands       `embed:"" group:"Users:"`
	Vhosts      vhostCommands      `embed:"" group:"Virtual hosts:"`
	Permissions permissionCommands `embed:"" group:"Permissions:"`
	Policies    policyCommands     `embed:"" group:"Policies:"`
	Limits      limitCommands      `embed:"" group:"Limits:"`
	Parameters  parameterCommands  `embed:"" group:"Parameters:"`
	Links       linkCommands       `embed:"" group:"Shovels and federation:"`
	Queues      queueCommands      `embed:"" group:"Queues and exchanges:"`
	Mirroring   mirroringCommands  `embed:"" group:"The mode, and mirrored queues:"`
	Connections connectionCommands `embed:"" group:"Clients:"`
	// None lets a line with no command parse, as --version needs.
	None struct{} `cmd:"" default:"1" hidden:""`
}

// urlLogin may hold a password, which a complaint about a misplaced URL must not repeat.
var urlLogin = regexp.MustCompile(`://.*@`)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C does not wait for the clean-up
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// helpAsFlag turns the command help, which options may stand before, into --help.
func helpAsFlag(parser *kong.Kong, args []string) []string {
	at := slices.Index(args, "help")
	if at < 0 {
		return args
	}
	if before, err := kong.Trace(parser, args[:at]); err != nil || before.Error != nil || before.Command() != "none" {
		return args // it is an option's value, or a command's argument
	}
	return slices.Concat(args[:at], args[at+1:], []string{"--help"})
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (exitCode int) {
	var line commandLine
	parser := kong.Must(&line, kong.Name("agentctl"), kong.Writers(stdout, stderr),
		kong.Description(overview),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.WithHyphenPrefixedParameters(true), // for --priority -1
		kong.BindTo(ctx, (*context.Context)(nil)))
	addExamples(parser)
	shell.Complete(parser)
	command, err := parser.Parse(helpAsFlag(parser, args))
	if err == nil && command.Command() == "none" && !line.Version {
		err = errors.New("expected a command, such as status")
	}
	if err != nil {
		err = usageError{errors.New(urlLogin.ReplaceAllString(err.Error(), "://...@"))}
	} else {
		err = line.execute(ctx, command, stdout, prompter{stdin, stderr})
	}
	return reportError(stderr, err)
}

func (o options) execute(ctx context.Context, command *kong.Context, stdout io.Writer, prompt prompter) error {
	out := output{to: stdout, json: o.JSON || o.Formatter == "json", quiet: o.Quiet || o.Silent, headers: !o.NoTableHeaders && !o.Silent}
	if o.Version {
		return out.result(map[string]string{"version": version.String()}, "agentctl "+version.String()+"\n")
	}
	if o.Timeout == 0 {
		return usageError{errors.New("--timeout must be at least 1")}
	}
	if name := command.Selected().Name; o.URL != "" && slices.Contains(localCommands, name) {
		return usageError{fmt.Errorf("%s goes by a node's own files, so run it there, without --url or WARREN_URL", name)}
	}
	if command.Command() == "init" { // which has no configuration to read yet
		return command.Run(o, out)
	}
	d, err := o.findDaemon(ctx, prompt)
	if err != nil {
		return err
	}
	s := session{daemon: d, login: o.remoteOptions, output: out, prompter: prompt, vhost: "/", yes: o.Yes, timeout: time.Duration(o.Timeout) * time.Second}
	if o.Vhost != nil {
		s.vhost, s.vhostGiven = *o.Vhost, true
	}
	return command.Run(d, out, s)
}

func (o options) findDaemon(ctx context.Context, prompt prompter) (daemon, error) {
	switch {
	case o.URL != "" && o.Config != "":
		return daemon{}, usageError{errors.New("give either --config, or --url or WARREN_URL")}
	case o.URL != "":
		d, err := o.connect(ctx, prompt)
		if err == nil {
			d.settings.HandoverTime = time.Duration(o.Timeout) * time.Second
		}
		return d, err
	}
	settings, err := config.Load(o.Config)
	if err != nil {
		return daemon{}, err
	}
	return localDaemon(settings), nil
}
