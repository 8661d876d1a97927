package certificate

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/internal/config"
)

const day = 24 * time.Hour

var now = time.Now().Truncate(time.Second)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type identity struct {
	*x509.Certificate
	private   ed25519.PrivateKey
	cert, key string
}

// issue makes a root if signer is nil. Only the name "server" is not an authority.
func issue(t *testing.T, signer *identity, name string, from, until time.Duration) *identity {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	id := &identity{private: private, Certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(from), NotAfter: now.Add(until),
		IsCA: name != "server", BasicConstraintsValid: true,
	}}
	if signer == nil {
		signer = id
	}
	der, err := x509.CreateCertificate(rand.Reader, id.Certificate, signer.Certificate, public, signer.private)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	id.cert = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	id.key = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
	return id
}

func files(t *testing.T, cert, key, authorities string) *config.Config {
	save := func(text string) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		check(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	return &config.Config{File: "w.toml", TLS: config.TLS{CertFile: save(cert), KeyFile: save(key), CACertFile: save(authorities)}}
}

func TestBadFilesLeaveTheOldCertificate(t *testing.T) {
	root := issue(t, nil, "root", -day, 900*day)
	middle := issue(t, root, "middle", -day, 800*day)
	lapsed := issue(t, root, "lapsed", -2*day, -day)
	good, orphan := issue(t, middle, "server", -day, 90*day), issue(t, lapsed, "server", -day, 90*day)
	expired, early := issue(t, root, "server", -2*day, -day), issue(t, root, "server", day, 90*day)
	next := issue(t, middle, "server", -day, 91*day)

	for _, test := range []struct {
		cert, key, ca, want string
		starts              bool
	}{
		{expired.cert, expired.key, root.cert, `"CN=server" expired on`, true},
		{orphan.cert + lapsed.cert, orphan.key, root.cert, `"CN=lapsed" expired on`, true},
		{early.cert, early.key, root.cert, "is not valid before", true},
		{next.cert + root.cert + middle.cert, next.key, root.cert, `is followed by "CN=root", which did not issue it`, true},
		{middle.cert + next.cert, next.key, root.cert, "put the server's own certificate first", false},
		{next.cert, good.key, root.cert, "does not hold the key of", false},
		{next.cert, string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: []byte("sealed")})), root.cert, "is encrypted", false},
		{next.cert + middle.cert[:100], next.key, root.cert, "is cut short", false},
		{next.key, next.key, root.cert, "holds no PEM certificate", false},
		{next.cert, next.key, "", "ssl_options.cacertfile", false},
		{strings.Repeat("x", maxFileBytes+1), next.key, root.cert, "larger than 4 MiB", false},
	} {
		keeper, err := Open(files(t, good.cert, good.key, root.cert))
		check(t, err)
		before, bad := *keeper.Describe(), files(t, test.cert, test.key, test.ca)
		if err := keeper.Reload(bad, now); !strings.Contains(fmt.Sprint(err), test.want) || *keeper.Describe() != before {
			t.Errorf("a reload gave %v, want %s", err, test.want)
		}

		started, err := Open(bad)
		if test.starts != (err == nil) {
			t.Errorf("%s: a start gave %v", test.want, err)
		} else if test.starts && !strings.Contains(started.Warning("n1", now), test.want) {
			t.Errorf("the warning is %q, want %s", started.Warning("n1", now), test.want)
		}
	}
}

func TestIntermediatesComeFromTheAuthorities(t *testing.T) {
	root := issue(t, nil, "root", -day, 900*day)
	middle := issue(t, root, "middle", -day, 60*day)
	server := issue(t, middle, "server", -day, 90*day)
	both := "\ufeff" + strings.ReplaceAll(server.key+server.cert, "\n", "\r\n")
	keeper, err := Open(files(t, both, both, root.cert+middle.cert))
	check(t, err)
	served, err := keeper.TLS().GetConfigForClient(nil)
	check(t, err)
	if sent := len(served.Certificates[0].Certificate); sent != 2 || !keeper.Describe().Expires.Equal(middle.NotAfter) {
		t.Errorf("%d certificates are sent, and they last until %s", sent, keeper.Describe().Expires)
	}
}

func TestNoticeOfExpiry(t *testing.T) {
	for _, test := range []struct {
		life, left time.Duration
		warns      bool
	}{{365 * day, 31 * day, false}, {365 * day, 29 * day, true}, {8 * day, 3 * day, false}, {8 * day, day, true}} {
		server := issue(t, nil, "server", 0, test.life)
		keeper, err := Open(files(t, server.cert, server.key, server.cert))
		check(t, err)
		if warning := keeper.Warning("n1", now.Add(test.life-test.left)); strings.Contains(warning, "expires on") != test.warns {
			t.Errorf("%+v: got %q", test, warning)
		}
	}
}
