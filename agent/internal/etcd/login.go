package etcd

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
)

// refusalRest spares etcd, which hashes the password at each login.
const refusalRest = time.Second

// login keeps one endpoint's token. etcd's own client cannot be made while etcd
// is away if it has a password, and logs in again for each renewal of a lease.
type login struct {
	user, password string
	timeout        time.Duration
	conn           *grpc.ClientConn
	flights        singleflight.Group

	mu sync.Mutex
	// token is empty, though valid, if etcd asks for no login.
	token string
	valid bool
	// refusal is repeated, without asking etcd, until refusalRest after refusedAt.
	refusal   error
	refusedAt time.Time
}

func (l *login) options() []grpc.DialOption {
	options := []grpc.DialOption{grpc.WithChainUnaryInterceptor(l.intercept)}
	if l.user != "" {
		options = append(options, grpc.WithPerRPCCredentials(l), grpc.WithContextDialer(l.dial), grpc.WithChainStreamInterceptor(l.interceptStream))
	}
	return options
}

// dial forgets the token. It names a place in etcd's log, and a server that was
// restored from a snapshot would hold each request until it had reached that place.
func (l *login) dial(ctx context.Context, address string) (net.Conn, error) {
	l.forget()
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func (l *login) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.valid = false
}

// intercept repeats a request whose token had expired. It also lets a request
// fail with the reason for which there is no connection, rather than wait for one.
func (l *login) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	options = append(options, grpc.WaitForReady(false))
	err := invoke(ctx, method, request, reply, conn, options...)
	if err == nil || l.user == "" {
		return err
	}
	switch cause := rpctypes.Error(err); {
	case isStaleToken(cause):
		l.forget()
		return invoke(ctx, method, request, reply, conn, options...)
	case errors.Is(cause, rpctypes.ErrPermissionDenied): // logins may have been turned on since
		return l.refuse(cause)
	case status.Code(err) == codes.DeadlineExceeded: // a proxy hides the restart that dial would notice
		l.forget()
	}
	return err
}

func isStaleToken(cause error) bool {
	return errors.Is(cause, rpctypes.ErrInvalidAuthToken) || errors.Is(cause, rpctypes.ErrAuthOldRevision) || errors.Is(cause, rpctypes.ErrUserEmpty)
}

// interceptStream is for the renewal of a lease, whose next try then logs in again.
func (l *login) interceptStream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return open(ctx, desc, conn, method, append(options, grpc.OnFinish(func(err error) {
		if isStaleToken(rpctypes.Error(err)) {
			l.forget()
		}
	}))...)
}

func (l *login) refuse(cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.valid, l.refusedAt, l.refusal = false, time.Now(), status.Errorf(codes.Unauthenticated, "user %s: %v", l.user, cause)
	return l.refusal
}

// GetRequestMetadata implements credentials.PerRPCCredentials.
func (l *login) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	if request, _ := credentials.RequestInfoFromContext(ctx); request.Method == etcdserverpb.Auth_Authenticate_FullMethodName {
		return nil, nil
	}
	select {
	case outcome := <-l.flights.DoChan("", func() (any, error) { return l.validToken() }):
		if outcome.Err != nil {
			return nil, outcome.Err
		} else if token := outcome.Val.(string); token != "" {
			return map[string]string{rpctypes.TokenFieldNameGRPC: token}, nil
		}
		return nil, nil
	case <-ctx.Done():
		return nil, status.FromContextError(ctx.Err()).Err()
	}
}

// RequireTransportSecurity implements credentials.PerRPCCredentials.
func (*login) RequireTransportSecurity() bool { return false }

// validToken takes no caller's context, so that a login outlasts a request that gives up.
func (l *login) validToken() (string, error) {
	l.mu.Lock()
	token, valid, refusal, resting := l.token, l.valid, l.refusal, time.Since(l.refusedAt) < refusalRest
	l.mu.Unlock()
	if valid {
		return token, nil
	} else if resting {
		return "", refusal
	}

	ctx, cancel := context.WithTimeout(context.Background(), l.timeout)
	defer cancel()
	answer, err := etcdserverpb.NewAuthClient(l.conn).Authenticate(ctx, &etcdserverpb.AuthenticateRequest{Name: l.user, Password: l.password})
	if cause := rpctypes.Error(err); errors.Is(cause, rpctypes.ErrAuthFailed) {
		return "", l.refuse(cause)
	} else if err != nil && !errors.Is(cause, rpctypes.ErrAuthNotEnabled) {
		return "", err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.token, l.valid = answer.GetToken(), true
	return l.token, nil
}
