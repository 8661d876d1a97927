package test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/warrenmq/warren/test/internal/lab"
)

// An external etcd runs on the lab's client host.
var etcdAddress = netip.MustParseAddrPort("10.77.0.200:2379")

const (
	etcdPrefix   = "/brokers/"
	etcdPassword = "password-of-the-etcd-user"
)

// etcdServer is the etcd on the path, with its default timing. It demands a client
// certificate and a login, whose token lapses after an idle second.
type etcdServer struct {
	t         *testing.T
	authority *authority
	// files has no daemon, and only says where the server's certificates are.
	files   *lab.Node
	dataDir string
	host    *lab.Host
	process *lab.Cmd
	root    *clientv3.Client
}

func newEtcdServer(t *testing.T) *etcdServer {
	if _, err := exec.LookPath("etcd"); err != nil {
		t.Skip("the test needs etcd, from etcd-server")
	}
	dir := t.TempDir()
	e := &etcdServer{t: t, authority: newAuthority(t), files: &lab.Node{ConfigFile: filepath.Join(dir, "etcd")}, dataDir: filepath.Join(dir, "data")}
	e.authority.install(e.files, e.authority.issue("etcd", year))
	return e
}

// option makes a cluster use the server. The first of its endpoints never answers.
func (e *etcdServer) option() lab.Option {
	return lab.WithConfig(func(n *lab.Node, c lab.Config) {
		e.authority.install(n, e.authority.issue(n.Name, year))
		c["etcd"] = lab.Config{
			"endpoints": []string{"https://10.77.0.200:2378", "https://" + etcdAddress.String()},
			"prefix":    etcdPrefix, "user": "warren", "password": etcdPassword,
			"cacertfile": n.ConfigFile + ".ca", "certfile": n.ConfigFile + ".pem", "keyfile": n.ConfigFile + ".key",
		}
	})
}

// serve starts the server in one cluster's network, and relays the others to it.
func (e *etcdServer) serve(home *lab.Cluster, others ...*lab.Cluster) {
	e.host = home.Client
	e.root = dialEtcd(e.t, e.host, etcdAddress, e.authority.client(e.authority.issue("root", year)))
	e.t.Cleanup(e.kill)
	e.start()
	e.makeUser()
	for _, c := range others {
		listener, err := c.Client.Listen("tcp", etcdAddress.String())
		must(e.t, err)
		e.t.Cleanup(func() { _ = listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go e.relay(conn)
			}
		}()
	}
}

func (e *etcdServer) relay(client net.Conn) {
	defer client.Close()
	server, err := e.host.DialContext(e.t.Context(), "tcp", etcdAddress.String())
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}

func (e *etcdServer) start() {
	url, stem := "https://"+etcdAddress.String(), e.files.ConfigFile
	e.process = e.host.Command("etcd", "--data-dir", e.dataDir, "--listen-client-urls", url, "--advertise-client-urls", url,
		"--client-cert-auth", "--trusted-ca-file", stem+".ca", "--cert-file", stem+".pem", "--key-file", stem+".key",
		"--auth-token-ttl", "1", "--bcrypt-cost", "4", "--enable-grpc-gateway=false")
	must(e.t, e.process.Start())
	e.keys()
}

func (e *etcdServer) kill() {
	if e.process != nil {
		_ = e.process.Process.Kill()
		_ = e.process.Wait()
		e.process = nil
	}
}

// makeUser turns logins on, with a role that covers only the prefix.
func (e *etcdServer) makeUser() {
	ctx := bounded(e.t)
	done := func(_ any, err error) { must(e.t, err) }
	for _, name := range []string{"root", "warren"} {
		done(e.root.RoleAdd(ctx, name))
		done(e.root.UserAdd(ctx, name, etcdPassword))
		done(e.root.UserGrantRole(ctx, name, name))
	}
	done(e.root.RoleGrantPermission(ctx, "warren", etcdPrefix, clientv3.GetPrefixRangeEnd(etcdPrefix), clientv3.PermissionType(clientv3.PermReadWrite)))
	done(e.root.AuthEnable(ctx))
}

func (e *etcdServer) keys() (keys []string) {
	found, err := e.root.Get(bounded(e.t), "", clientv3.WithPrefix(), clientv3.WithKeysOnly())
	must(e.t, err)
	for _, pair := range found.Kvs {
		keys = append(keys, string(pair.Key))
	}
	return keys
}

func (e *etcdServer) holds(text string) bool {
	found, err := e.root.Get(bounded(e.t), "", clientv3.WithPrefix())
	must(e.t, err)
	return slices.ContainsFunc(found.Kvs, func(pair *mvccpb.KeyValue) bool { return strings.Contains(string(pair.Value), text) })
}

// snapshot copies the data of a server that is not running.
func (e *etcdServer) snapshot() (restore func()) {
	copied := filepath.Join(e.t.TempDir(), "copy")
	must(e.t, exec.Command("cp", "-a", "--sparse=always", e.dataDir, copied).Run())
	return func() {
		must(e.t, os.RemoveAll(e.dataDir))
		must(e.t, os.Rename(copied, e.dataDir))
	}
}

func dialEtcd(t *testing.T, from *lab.Host, address netip.AddrPort, security *tls.Config) *clientv3.Client {
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{"https://" + address.String()}, TLS: security, Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{
			grpc.WithContextDialer(func(ctx context.Context, to string) (net.Conn, error) { return from.DialContext(ctx, "tcp", to) }),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 50 * time.Millisecond, MaxDelay: 50 * time.Millisecond}, MinConnectTimeout: patience}),
		},
	})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}
