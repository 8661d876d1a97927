package broker_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warrenmq/warren/broker"
	"github.com/warrenmq/warren/broker/admin"
)

func TestAShovelTriesEachURIAndSpeaksTLS(t *testing.T) {
	t.Parallel()
	certificate := selfSigned(pkix.RDNSequence{{{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: "till"}}})
	dir := t.TempDir()
	for name, block := range map[string]*pem.Block{
		"cert": {Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}, "key": {Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))},
	} {
		check(os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600))
	}
	there := startSecure(t, broker.Config{CertificateLogin: true, CertificateLoginFrom: "common_name"}, certificate, tls.RequireAndVerifyClientCert)
	there.enrol("till", "/", ".*", ".*", ".*")
	here, secure := startNamed(t, "here"), "amqps://"+there.address+"?server_name_indication=warren&auth_mechanism=external"
	here.declareFilled("in", 5)
	here.setShovel(fromInToOut, "amqp://", secure)
	here.awaitShovel(admin.ShovelFailed, "failed to verify certificate")

	secure += fmt.Sprintf("&cacertfile=%[1]s/cert&certfile=%[1]s/cert&keyfile=%[1]s/key", dir)
	dead := startLongHaul(t, "").uri()
	here.setShovel(`"src-uri": "amqp://", "src-queue": "in", "dest-queue": "out", "dest-uri": [%q, %q, %[1]q]`, dead, secure)
	there.awaitHolding("out", 5)
	status := here.awaitShovel(admin.LinkRunning, "")
	equal(t, "the URI in use", status.DestinationURI, "amqps://"+there.address+"/%2F")
	equal(t, "failures", status.Failures, 0)
}

func TestALinkHasOnlyItsCreatorsPermissions(t *testing.T) {
	t.Parallel()
	s, ctx := startNamed(t, "here"), t.Context()
	set := func(format string, args ...any) error {
		p := linkOf(admin.ShovelComponent, "s", format, args...)
		p.Creator = "ann"
		return s.SetParameter(ctx, p)
	}
	s.enrol("ann", "/", "^out$", ".*", "^out$")
	check(s.PutVhost(ctx, admin.Vhost{Name: "other"}))
	s.declareFilled("in", 3)
	failsWith(t, set(fromInToOut, "amqp:///other", "amqp://"), admin.ErrNotAuthorised, "has none in vhost 'other'")
	failsWith(t, set(fromInToOut, "amqps://"+s.address+"?cacertfile="+t.TempDir(), "amqp://"), admin.ErrNotAuthorised, "only an administrator")
	check(set(fromInToOut, s.uri(), "amqp://"))
	s.awaitShovel(admin.ShovelFailed, "as guest over loopback")
	check(set(fromInToOut, "amqp://guest:guest@", "amqp://"))
	s.awaitShovel(admin.ShovelFailed, "read access to queue 'in' in vhost '/' refused for user 'ann'")

	exported := must(s.Export(ctx, ""))
	s.restart(2)
	s = operate(s.node)
	s.awaitShovel(admin.ShovelFailed, "refused for user 'ann'")
	elsewhere := startNamed(t, "elsewhere")
	equal(t, "imported", must(elsewhere.Import(ctx, exported, admin.ImportOptions{})).Applied, true)
	elsewhere.awaitShovel(admin.ShovelFailed, "refused for user 'ann'")

	s.enrol("ann", "/", "^out$", ".*", ".*")
	s.awaitHolding("out", 3)
	s.enrol("ann", "/", "^out$", ".*", "^$")
	s.awaitShovel(admin.ShovelFailed, "refused for user 'ann'")
	check(s.DeleteUser(ctx, "ann"))
	s.awaitShovel(admin.ShovelFailed, "access to vhost '/' refused")
}

func TestALinksPasswordIsOnlyInTheExport(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	here, there, ctx := startSite(t, broker.Config{Log: slog.New(slog.NewTextHandler(&log, nil))}), startNamed(t, "there"), t.Context()
	here.enrol("ann", "/", ".*", ".*", ".*")
	here.declareFilled("in", 1)
	here.setShovel(fromInToOut, "amqp://", "amqp://app:secret@"+there.address)
	status := here.awaitShovel(admin.ShovelFailed, "password not allowed")
	listed := must(here.Parameters(ctx, "/"))[0]
	equal(t, "the user is listed", strings.Contains(string(listed.Value), "amqp://app:********@"+there.address), true)
	equal(t, "it is exported", strings.Contains(string(must(here.Export(ctx, "")).Parameters[0].Value), "app:secret@"), true)

	byAnother, elsewhere := listed, listed
	byAnother.Creator, elsewhere.Value = "ann", bytes.Replace(listed.Value, []byte(there.address), []byte(here.address), 1)
	failsWith(t, here.SetParameter(ctx, byAnother), admin.ErrInvalid, "give the password")
	failsWith(t, here.SetParameter(ctx, elsewhere), admin.ErrInvalid, "give the password")

	paused := listed
	paused.Value = append([]byte(`{"paused": true,`), listed.Value[1:]...)
	check(here.SetParameter(ctx, paused))
	here.awaitShovel(admin.LinkPaused, "")
	there.enrol("app", "/", ".*", ".*", ".*")
	check(here.SetParameter(ctx, listed))
	there.awaitHolding("out", 1)

	here.crash()
	equal(t, "the failure is logged", strings.Contains(log.String(), "password not allowed"), true)
	equal(t, "it is shown", strings.Contains(fmt.Sprint(status, string(listed.Value), log.String()), "secret"), false)
}
