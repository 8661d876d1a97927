package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/broker/migrate"
)

// sourcePasswordVariable is apart from Warren's, which RabbitMQ must not be sent.
const sourcePasswordVariable = "WARREN_FROM_PASSWORD"

// sourceOptions reach the RabbitMQ. No error repeats a URL, which may hold a password.
type sourceOptions struct {
	From             string `required:"" env:"WARREN_FROM" placeholder:"URL" help:"RabbitMQ's management port and an administrator, such as http://admin@rabbit:15672."`
	FromPasswordFile string `placeholder:"FILE" help:"Holds that user's password (default: the URL's, WARREN_FROM_PASSWORD, or ask)."`
	FromCacert       string `placeholder:"FILE" help:"The authorities to trust for RabbitMQ (default: the system's)."`
	FromAMQP         string `name:"from-amqp" placeholder:"URL" help:"RabbitMQ's AMQP port, with no login (default: the one that it names, on the same host, and with TLS if --from has it)."`
}

func (o sourceOptions) open(ctx context.Context, s session, job migrate.Config) (*migrate.Migration, error) {
	target, err := parseNodeURL(o.From)
	if err != nil {
		return nil, usageError{errors.New("--from must be RabbitMQ's management port, like http://USER@HOST:15672 or https://USER@HOST:15671, with special characters percent-encoded")}
	}
	broker := amqp.URI{Scheme: strings.Replace(target.Scheme, "http", "amqp", 1), Host: target.Hostname()}
	if o.FromAMQP != "" {
		if broker, err = parseAddress("--from-amqp", o.FromAMQP); err != nil {
			return nil, err
		}
	}
	trust, err := o.trust(target, broker)
	if err != nil {
		return nil, err
	}
	broker.CACertFile, broker.Username = cmp.Or(broker.CACertFile, o.FromCacert), cmp.Or(target.User.Username(), "guest")
	if broker.Password, err = o.password(ctx, s.prompter, target.User, broker.Username); err != nil {
		return nil, err
	}
	target.User = nil
	client := control.NewHTTPClient(target, broker.Username, broker.Password, trust)
	job.Source, job.RabbitMQ = broker, func(ctx context.Context, method, route string, body, answer any) error {
		ctx, cancel := context.WithTimeout(ctx, s.timeout)
		defer cancel()
		err := client.Call(ctx, method, route, body, answer)
		if refusal, is := errors.AsType[*control.Refusal](err); is && refusal.Kind == "not_authorized" { // RabbitMQ spells it both ways
			refusal.Kind = control.NotAuthorised
		}
		if _, misnamed := errors.AsType[x509.HostnameError](err); misnamed {
			return fmt.Errorf("cannot trust RabbitMQ at %s: %w; give --from a host that is among its certificate's alternative names", target, err)
		} else if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
			return fmt.Errorf("cannot trust RabbitMQ at %s: %w; name its authority with --from-cacert", target, err)
		} else if err != nil {
			return fmt.Errorf("cannot ask RabbitMQ's management plugin at %s as %q: %w", target, broker.Username, err)
		}
		return nil
	}
	return migrate.Open(ctx, job)
}

// trust also reads an authority that only AMQP needs, so that a bad file shows before a drain starts.
func (o sourceOptions) trust(target *url.URL, broker amqp.URI) (*tls.Config, error) {
	if o.FromCacert != "" && target.Scheme != "https" && broker.Scheme != "amqps" {
		return nil, usageError{errors.New("--from-cacert needs https in --from, or amqps in --from-amqp")}
	}
	return clientTLS("--from-cacert", o.FromCacert)
}

func (o sourceOptions) password(ctx context.Context, prompt prompter, login *url.Userinfo, user string) (string, error) {
	if inURL, given := login.Password(); given {
		return inURL, nil
	}
	return passwordSource{
		file: o.FromPasswordFile, fileFlag: "--from-password-file", variable: sourcePasswordVariable,
		question: fmt.Sprintf("Password of %q on RabbitMQ: ", user),
	}.read(ctx, prompt, user)
}

// parseAddress reads an AMQP URL that only says where to connect.
func parseAddress(flag, text string) (amqp.URI, error) {
	uri, err := amqp.ParseURI(text)
	if plain, _ := url.Parse(text); err != nil || plain.User != nil || plain.Hostname() == "" || strings.Trim(plain.Path, "/") != "" {
		return uri, usageError{fmt.Errorf("%s must be like amqp://HOST:5672 or amqps://HOST:5671, with no login and no vhost", flag)}
	}
	return uri, nil
}
