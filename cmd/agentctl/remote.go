package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/warrenmq/warren/agent/config"
	"github.com/warrenmq/warren/agent/control"
)

const (
	passwordVariable = "WARREN_PASSWORD"
	maxCAFileBytes   = 4 << 20
)

// localCommands go by the files of the machine that they run on.
var localCommands = []string{"init", "reset", "join_cluster", "renumber", "rotate_cookie", "export", "format_shared_disk", "drbd_fence_peer"}

// remoteOptions reach a node through its HTTP port.
type remoteOptions struct {
	URL          string `env:"WARREN_URL" placeholder:"URL" help:"Any node's HTTP port, such as http://n1:15672, in place of the local daemon."`
	Username     string `env:"WARREN_USERNAME" placeholder:"USER" help:"Who logs in there (default: the URL's user, or guest). For init, the first administrator (default: app)."`
	PasswordFile string `placeholder:"FILE" help:"Holds the password for --url, --amqp-url or init (default: WARREN_PASSWORD, or ask; init derives one from the cookie)."`
	Cacert       string `env:"WARREN_CACERT" placeholder:"FILE" help:"The authorities to trust for an https URL (default: the system's)."`
}

// connect has only those settings that follow from the URL.
func (o remoteOptions) connect(ctx context.Context, prompt prompter) (daemon, error) {
	target, err := parseNodeURL(o.URL)
	if err != nil {
		return daemon{}, err
	}
	if o.Cacert != "" && target.Scheme != "https" {
		return daemon{}, usageError{errors.New("--cacert needs an https URL, since http would send the password in the clear")}
	}
	trust, err := clientTLS("--cacert", o.Cacert)
	if err != nil {
		return daemon{}, err
	}
	user := cmp.Or(o.Username, target.User.Username(), "guest")
	password, given := target.User.Password()
	if !given {
		if password, err = o.password(ctx, prompt, user); err != nil {
			return daemon{}, err
		}
	}
	target.User = nil
	settings := &config.Config{DefaultUser: user, DefaultPass: password, Listeners: []string{":5672"}}
	return daemon{settings: settings, url: target, client: control.NewHTTPClient(target, user, password, trust)}, nil
}

// parseNodeURL never repeats the text, which may hold a password.
func parseNodeURL(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	target, err := url.Parse(text)
	if err != nil || target.Hostname() == "" || target.RawQuery+target.Fragment != "" || strings.Contains(target.Path, "@") || target.Scheme != "http" && target.Scheme != "https" {
		return nil, usageError{errors.New("--url must be like http://n1:15672 or https://n1:15671")}
	}
	if target.Port() == "" {
		target.Host = net.JoinHostPort(target.Hostname(), map[string]string{"http": "15672", "https": "15671"}[target.Scheme])
	}
	target.Path, target.RawPath = strings.TrimSuffix(strings.TrimSuffix(target.Path, "/"), "/api"), ""
	return target, nil
}

// clientTLS trusts the authorities in the file that a flag names or, without one, the system's.
func clientTLS(flag, cacert string) (*tls.Config, error) {
	trust := &tls.Config{MinVersion: tls.VersionTLS12}
	if cacert == "" {
		return trust, nil
	}
	text, err := config.ReadText(cacert, maxCAFileBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s %s: %w", flag, cacert, err)
	}
	if trust.RootCAs = x509.NewCertPool(); !trust.RootCAs.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s %s holds no certificate in PEM", flag, cacert)
	}
	return trust, nil
}

func (o remoteOptions) password(ctx context.Context, prompt prompter, user string) (string, error) {
	return passwordSource{
		file: o.PasswordFile, fileFlag: "--password-file", variable: passwordVariable,
		question: fmt.Sprintf("Password to log in as %q: ", user),
	}.read(ctx, prompt, user)
}

// brokerURLs adds the password to each that names only a user, so that it need not show in ps.
func (s session) brokerURLs(ctx context.Context, given []string) (urls []string, err error) {
	if len(given) == 0 && s.url != nil && s.url.Scheme == "https" {
		return nil, usageError{errors.New("with an https --url, say where the broker is, as in --amqp-url amqps://USER@HOST")}
	}
	passwords := map[string]string{}
	if s.url != nil {
		passwords[s.settings.DefaultUser] = s.settings.DefaultPass
	}
	for _, text := range given {
		if target, bad := url.Parse(text); bad == nil && target.User != nil {
			if _, complete := target.User.Password(); !complete {
				user := target.User.Username()
				if passwords[user] == "" {
					if passwords[user], err = s.login.password(ctx, s.prompter, user); err != nil {
						return nil, err
					}
				}
				target.User = url.UserPassword(user, passwords[user])
				text = target.String()
			}
		}
		urls = append(urls, text)
	}
	return urls, nil
}

func (d daemon) explainRemote(err error, ifUnanswered string) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("cannot trust %s: %w; name its authority with --cacert, and use a name that its certificate has", d.url, err)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return fmt.Errorf("cannot reach %s (%w); try another node, or check listeners.%s there", d.url, failure.Err, d.url.Scheme)
	}
	return fmt.Errorf("no answer from %s: %w; %s", d.url, err, ifUnanswered)
}

func isRefusedLogin(err error) bool {
	refusal, refused := errors.AsType[*control.Refusal](err)
	return refused && (refusal.Kind == control.NotAuthorised || refusal.Kind == control.TooManyLogins)
}
