package doctor

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"strings"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/certificate"
	"github.com/warrenmq/warren/agent/internal/config"
)

// This file checks what the node would read if it were started now.

// CheckConfig loads the file again.
func CheckConfig(cfg *config.Config) Findings {
	if cfg.File == "" {
		return Config.Pass("%s runs with the default settings", cfg.Node)
	}
	if _, err := config.Load(cfg.File); err != nil {
		return Config.Fail(Run(cfg.Node, "sudoedit", cfg.File), "%s would not start again: %v", cfg.Node, err)
	}
	var findings Findings
	if len(cfg.Secrets()) > 0 {
		findings = exposed(Config, cfg.Node, cfg.File)
	}
	return orElse(findings, Config.Pass("the file is valid"))
}

// AwaitingRestart is the finding about the keys that have changed in the file, if any have.
func AwaitingRestart(node string, keys []string) Findings {
	if len(keys) == 0 {
		return nil
	}
	return Config.Warn(Run(node, "agentctl safe_to_stop && systemctl restart warrend"), "%s was started with other settings than its file has now: %s; restart it to apply them", node, strings.Join(keys, ", "))
}

// CheckCookie checks the file alone.
func CheckCookie(cfg *config.Config) Findings {
	if cfg.CookieFile == "" {
		return nil
	}
	if _, err := cfg.ReadCookie(); err != nil {
		return Cookie.Fail(Run(cfg.Node, "ls -l", cfg.CookieFile), "%s would not start again: %v", cfg.Node, err)
	}
	return orElse(exposed(Cookie, cfg.Node, cfg.CookieFile), Cookie.Pass("the file is private"))
}

// OtherCookie is the finding about a peer whose certificate the node's cookie did not sign.
func OtherCookie(cfg *config.Config, peer string) Findings {
	return Cookie.Fail(Run(peer, "sha256sum", cfg.CookieFile), "%s has another cookie than %s: give every node a copy of the same file, and restart those that you change", peer, cfg.Node)
}

func exposed(check Check, node, path string) Findings {
	const byOthers = 0o006
	if info, err := os.Stat(path); err == nil && info.Mode().Perm()&byOthers != 0 {
		return check.Warn(Run(node, "chmod o-rw", path), "%s on %s holds a secret, and is open to every user", path, node)
	}
	return nil
}

// CheckCertificates takes the certificate that the node shows to clients, or nil if it does not run.
func CheckCertificates(cfg *config.Config, inUse *control.Certificate, now time.Time) Findings {
	findings := checkServerCertificate(cfg, inUse, now)
	for _, path := range []string{cfg.Etcd.CertFile, cfg.Etcd.CACertFile} {
		if path != "" {
			findings = append(findings, checkEtcdCertificate(cfg.Node, path, now)...)
		}
	}
	for _, path := range []string{cfg.TLS.KeyFile, cfg.Etcd.KeyFile} {
		findings = append(findings, exposed(Certificates, cfg.Node, path)...)
	}
	return orElse(findings, Certificates.Pass("none is configured"))
}

func checkServerCertificate(cfg *config.Config, inUse *control.Certificate, now time.Time) Findings {
	if cfg.TLS.CertFile == "" {
		return nil
	}
	reload := Run(cfg.Node, "agentctl reload")
	onDisk, err := certificate.Open(cfg)
	if err != nil {
		return Certificates.Fail(Run(cfg.Node, "ls -l", cfg.TLS.CertFile, cfg.TLS.KeyFile), "%s would not start again: %v", cfg.Node, err)
	}
	switch warning := onDisk.Warning(cfg.Node, now); {
	case onDisk.Reload(cfg, now) != nil:
		return Certificates.Fail(reload, "%s", warning)
	case warning != "":
		return Certificates.Warn(reload, "%s", warning)
	case inUse != nil && inUse.SHA256 != onDisk.Describe().SHA256:
		return Certificates.Warn(reload, "%s still shows clients another certificate than the one in %s", cfg.Node, cfg.TLS.CertFile)
	}
	return Certificates.Pass("that of %s lasts until %s", cfg.Node, day(onDisk.Describe().Expires))
}

// checkEtcdCertificate goes by the last authority to expire, since a file may keep old ones.
func checkEtcdCertificate(node, path string, now time.Time) Findings {
	const notice = 30 * 24 * time.Hour
	inspect := Run(node, "openssl x509 -noout -dates -in", path)
	text, err := os.ReadFile(path)
	if err != nil {
		return Certificates.Fail(Run(node, "ls -l", path), "%s cannot read a certificate for etcd: %v", node, err)
	}
	var judged *x509.Certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		// A chain starts with its own certificate, which is the one that counts.
		if found, err := x509.ParseCertificate(block.Bytes); err == nil && (judged == nil || judged.IsCA && found.NotAfter.After(judged.NotAfter)) {
			judged = found
		}
	}
	switch {
	case judged == nil:
		return Certificates.Fail(inspect, "%s on %s holds no certificate", path, node)
	case now.After(judged.NotAfter) || now.Before(judged.NotBefore):
		return Certificates.Fail(inspect, "%s on %s is valid only from %s to %s, so no new connection to etcd can be made: renew it", path, node, day(judged.NotBefore), day(judged.NotAfter))
	case judged.NotAfter.Sub(now) < min(notice, judged.NotAfter.Sub(judged.NotBefore)/4):
		return Certificates.Warn(inspect, "%s on %s, which is needed for etcd, expires on %s: renew it", path, node, day(judged.NotAfter))
	}
	return Certificates.Pass("those for etcd are valid")
}

func day(t time.Time) string { return t.UTC().Format(time.DateOnly) }

func orElse(findings, otherwise Findings) Findings {
	if len(findings) == 0 {
		return otherwise
	}
	return findings
}
