package gate

import (
	"context"
	"fmt"
	"math"
	"net"
	"net/http"
	"os"
	"os/user"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/agent/control"
)

// ForSocket serves the control socket. Whoever may open that needs no login.
func (g *Gate) ForSocket(t Table) *http.Server {
	return &http.Server{
		Handler: dispatch(t, false, func(w http.ResponseWriter, r *http.Request, route *Route) {
			g.admit(w, r, route, CallerOf(r.Context()))
		}),
		ReadHeaderTimeout: requestTimeout,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			caller := Caller{User: systemUser(conn), Tags: []string{tags[Administrator]}, Via: control.ViaCommandLine, trusted: true}
			return context.WithValue(ctx, callerKey{}, caller)
		},
	}
}

// systemUser names who has connected and, after sudo, who logged in.
func systemUser(conn net.Conn) string {
	var peer *unix.Ucred
	if raw, err := conn.(*net.UnixConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { peer, _ = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	}
	if peer == nil {
		return ""
	}
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/loginuid", peer.Pid))
	if login, err := strconv.ParseUint(string(text), 10, 32); err == nil && login != math.MaxUint32 && uint32(login) != peer.Uid {
		return fmt.Sprintf("%s as %s", userName(uint32(login)), userName(peer.Uid))
	}
	return userName(peer.Uid)
}

func userName(id uint32) string {
	if found, err := user.LookupId(fmt.Sprint(id)); err == nil {
		return found.Username
	}
	return fmt.Sprint("uid ", id)
}
