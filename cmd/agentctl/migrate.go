package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/migrate"
	"github.com/warrenmq/warren/cmd/internal/render"
)

type migrateCommand struct {
	sourceOptions
	Definitions          bool     `help:"Copy the users, vhosts, policies, queues, exchanges and bindings, with shovels and federation paused."`
	SkipUnsupported      bool     `help:"Copy them without what Warren does not support, such as streams."`
	Drain                bool     `help:"Move the messages of the queues that have no consumers, in order."`
	Follow               bool     `help:"Keep draining, until Ctrl-C."`
	Queues               []string `name:"queue" sep:"none" placeholder:"NAME" help:"Drain only this queue of the vhost; may be repeated."`
	DespiteDeliveryLimit bool     `help:"Also drain quorum queues that have a delivery limit, against which a broken run counts."`
	To                   []string `sep:"none" placeholder:"URL" help:"This cluster's AMQP port, with no login; may be repeated (default: the first VIP, or else every node)."`
}

// migration is what has been done, for --json.
type migration struct {
	Source      *migrate.Survey     `json:"source,omitempty"`
	Definitions *admin.ImportReport `json:"definitions,omitempty"`
	Queues      []migrate.Outcome   `json:"queues,omitempty"`
}

func (c migrateCommand) Run(ctx context.Context, s session) (err error) {
	job := migrate.Config{Warren: s.quietCall, Queues: c.Queues}
	if job.Vhost, err = s.onlyVhost(); err != nil {
		return err
	}
	if c.Drain = c.Drain || c.Follow; len(c.Queues) > 0 {
		if job.Vhost = s.vhost; !c.Drain || c.Definitions {
			return usageError{errors.New("--queue goes only with --drain or --follow; definitions are copied a vhost at a time")}
		}
	}
	options := migrate.DrainOptions{Follow: c.Follow, DespiteDeliveryLimit: c.DespiteDeliveryLimit, Timeout: s.timeout}
	if c.Drain {
		if err := c.findNodes(ctx, s, &options); err != nil {
			return err
		}
	}
	source, err := c.open(ctx, s, job)
	if err != nil {
		return err
	}
	var done migration
	if c.Definitions || !c.Drain {
		err = c.copyDefinitions(ctx, s, source, &done)
	}
	if c.Drain && err == nil {
		done.Queues, err = c.drain(ctx, s, source, options)
	}
	if s.json && (err == nil || done.Source != nil || done.Queues != nil) {
		err = cmp.Or(err, s.result(done, ""))
	}
	return err
}

// quietCall shows no waiting, which would run into the progress bar.
func (s session) quietCall(ctx context.Context, method, route string, body, answer any) error {
	s.quiet = true
	return s.callPath(ctx, method, route, body, answer)
}

func (s session) print(text string) error {
	if s.json {
		return nil
	}
	return s.result(nil, text)
}

// copyDefinitions only reports, unless it was asked to copy.
func (c migrateCommand) copyDefinitions(ctx context.Context, s session, source *migrate.Migration, done *migration) error {
	survey, file, err := source.Survey(ctx)
	if err != nil {
		return err
	}
	var report admin.ImportReport
	send := func(dryRun bool) error {
		return s.request(ctx, !dryRun, func(ctx context.Context, client *control.Client) (err error) {
			report, err = client.ImportDefinitions(ctx, "", file, admin.ImportOptions{DryRun: dryRun, SkipUnsupported: c.SkipUnsupported || !c.Definitions})
			return err
		})
	}
	if err := send(true); err != nil {
		return err
	}
	if c.Definitions && !report.Refused {
		if err := approveReplacedUsers(ctx, s, report); err != nil {
			return err
		}
		if err := send(false); err != nil {
			return err
		}
	}
	done.Source, done.Definitions = &survey, &report
	shown := report
	shown.Findings = slices.Concat(survey.Findings, report.Findings)
	if err := s.print(render.Survey(survey) + render.Import(shown)); err != nil || !report.Refused {
		return err
	} else if report.Has(admin.Wrong) {
		return errors.New("nothing was copied; correct the errors on RabbitMQ, or in an export that you give to import_definitions")
	}
	return errors.New("nothing was copied; to go on without what is unsupported, add --skip-unsupported")
}

// approveReplacedUsers asks since one of them may be this cluster's only administrator.
func approveReplacedUsers(ctx context.Context, s session, report admin.ImportReport) error {
	var users []string
	for _, item := range report.Changed {
		if item.Section == admin.UserSection {
			users = append(users, fmt.Sprintf("%q", item.Name))
		}
	}
	if len(users) == 0 {
		return nil
	}
	return s.approve(ctx, fmt.Sprintf("gives Warren's %s %s the password and tags from RabbitMQ", english.PluralWord(len(users), "user", ""), strings.Join(users, ", ")))
}

func (c migrateCommand) findNodes(ctx context.Context, s session, options *migrate.DrainOptions) error {
	for _, text := range c.To {
		uri, err := parseAddress("--to", text)
		if err != nil {
			return err
		}
		options.Nodes = append(options.Nodes, uri)
	}
	if len(c.To) > 0 {
		return nil
	} else if s.url != nil && s.url.Scheme == "https" {
		return usageError{errors.New("with an https --url, say where the broker is, as in --to amqps://HOST")}
	}
	status, err := s.status(ctx)
	if err != nil {
		return err
	}
	dialer, err := newClusterDialer(s.settings, status, "", "")
	if err != nil {
		return err
	}
	options.Dial = dialer.dial
	for _, text := range clientURLs(withClusterAddresses(s.settings, status)) {
		uri, err := amqp.ParseURI(text)
		if err != nil {
			return errors.New("cannot tell where this cluster's AMQP port is; give it with --to")
		}
		options.Nodes = append(options.Nodes, uri)
	}
	return nil
}

func (c migrateCommand) drain(ctx context.Context, s session, source *migrate.Migration, options migrate.DrainOptions) ([]migrate.Outcome, error) {
	if c.Follow {
		s.progress("Draining until Ctrl-C ...")
	} else {
		s.progress("Draining ...")
	}
	progress := s.newBar("Moving messages", false)
	options.Progress = func(moved, total int64) {
		if progress.IsFinished() && moved < total { // a bar that has been full stays closed
			progress = s.newBar("Moving messages", false)
		}
		progress.show(uint64(moved), uint64(total))
	}
	options.Notice = func(text string) {
		_ = progress.Clear()
		fmt.Fprintln(s.stderr, render.Escape(text))
	}
	outcomes, err := source.Drain(ctx, options)
	progress.close()
	if outcomes == nil && err != nil {
		return nil, err
	}
	return outcomes, cmp.Or(s.print(render.Drain(outcomes)), err, c.verdict(ctx, outcomes))
}

func (c migrateCommand) verdict(ctx context.Context, outcomes []migrate.Outcome) error {
	var failed, unfinished int
	for _, o := range outcomes {
		if o.Failed {
			failed++
		} else if !o.Done() {
			unfinished++
		}
	}
	switch {
	case failed > 0:
		return fmt.Errorf("%s failed; what Warren has not confirmed is still on RabbitMQ, so mend the cause and run this again", english.Plural(failed, "queue", ""))
	case unfinished == 0:
		return nil
	case ctx.Err() != nil && !c.Follow:
		return errors.New("interrupted; run this again to go on")
	}
	return warningsOnly{fmt.Errorf("RabbitMQ still has messages or consumers in %s", english.Plural(unfinished, "queue", ""))}
}
