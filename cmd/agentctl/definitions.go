package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/definitions"
	"github.com/warrenmq/warren/cmd/internal/render"
)

type definitionCommands struct {
	Export  exportDefinitionsCommand `cmd:"" name:"export_definitions" help:"Save the users, vhosts, policies, queues, exchanges and bindings in RabbitMQ's format. With --vhost, only that one's."`
	Import  importDefinitionsCommand `cmd:"" name:"import_definitions" help:"Check a definitions file whole, and then add what is in it. With --vhost, all goes into that one."`
	Migrate migrateCommand           `cmd:"" help:"Report what of a live RabbitMQ carries over, copy its definitions, or move its messages here. With --vhost, only that one's."`
}

// definitionsFormat is there for rabbitmqctl's scripts.
type definitionsFormat struct {
	Format string `enum:"json" default:"json" hidden:""`
}

// onlyVhost is empty unless one was given.
func (s session) onlyVhost() (string, error) {
	if !s.vhostGiven {
		return "", nil
	} else if s.vhost == "" {
		return "", usageError{errors.New("the vhost's name is empty")}
	}
	return s.vhost, nil
}

type exportDefinitionsCommand struct {
	definitionsFormat
	File string `arg:"" help:"The file to write, or - for standard output. It has the users' password hashes."`
	For  string `placeholder:"VERSION" help:"The RabbitMQ that is to import it, from 3.6 to 4.x (default: 3.13). For 4.x, the ha- keys of policies are left out."`
}

func (c exportDefinitionsCommand) Run(ctx context.Context, s session) error {
	vhost, err := s.onlyVhost()
	if err != nil {
		return err
	}
	if c.File != standardStream {
		s.progress(`Exporting definitions in JSON to a file at "%s" ...`, c.File)
	}
	var file []byte
	err = s.request(ctx, false, func(ctx context.Context, client *control.Client) (err error) {
		file, err = client.ExportDefinitions(ctx, vhost, c.For)
		return err
	})
	if err != nil {
		return err
	}
	err = s.writeFile(ctx, c.File, func(to io.Writer) error { return render.EncodedJSON(to, file) })
	if c.File == standardStream {
		return err
	}
	return s.done(err)
}

type importDefinitionsCommand struct {
	definitionsFormat
	File            string `arg:"" optional:"" help:"The file to read, or - for standard input."`
	DryRun          bool   `help:"Only say what would be added, changed or refused."`
	SkipUnsupported bool   `help:"Go on without what Warren does not support, such as streams, and name each such item."`
}

func (c importDefinitionsCommand) Run(ctx context.Context, s session) error {
	vhost, err := s.onlyVhost()
	if err != nil {
		return err
	}
	name, file, err := c.read(ctx, s)
	if err != nil {
		return err
	}
	verb := "Importing"
	if c.DryRun {
		verb = "Checking"
	}
	s.progress("%s definitions in JSON from %s ...", verb, name)
	var report admin.ImportReport
	err = s.request(ctx, !c.DryRun, func(ctx context.Context, client *control.Client) (err error) {
		report, err = client.ImportDefinitions(ctx, vhost, file, admin.ImportOptions{DryRun: c.DryRun, SkipUnsupported: c.SkipUnsupported})
		return err
	})
	if err != nil {
		return err
	}
	if err := s.result(report, render.Import(report)); err != nil || !report.Refused {
		return err
	} else if report.Has(admin.Wrong) {
		return errors.New("nothing was imported; correct the errors, and try again")
	}
	return errors.New("nothing was imported; to go on without what is unsupported, add --skip-unsupported")
}

func (c importDefinitionsCommand) read(ctx context.Context, s session) (name string, _ []byte, _ error) {
	name, from := "standard input", s.stdin
	if cmp.Or(c.File, standardStream) != standardStream {
		file, err := os.Open(c.File)
		if err != nil {
			return "", nil, err
		}
		defer file.Close()
		name, from = fmt.Sprintf(`a file at "%s"`, c.File), file
	} else if _, typed := s.terminal(); typed && c.File == "" {
		return "", nil, usageError{errors.New("name a file, or pipe one in")}
	}
	content, err := unlessInterrupted(ctx, func() (string, error) {
		content, err := io.ReadAll(io.LimitReader(from, int64(definitions.MaxBytes())+1))
		return string(content), err
	})
	if len(content) > definitions.MaxBytes() {
		err = fmt.Errorf("%s has more than %d MiB; import one vhost at a time", name, definitions.MaxBytes()>>20)
	}
	return name, []byte(content), err
}
