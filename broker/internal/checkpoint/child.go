package checkpoint

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"
)

const (
	serviceName = "engine"
	// discardNotice starts a line of the child's standard error that tells of a discard.
	discardNotice = "discarded: "
	// stopGrace is how long Badger may take to close.
	stopGrace = time.Second
	// childGCPercent is low because the heap is mostly a few large buffers, which are cheap to mark.
	childGCPercent = 20
	// childMemoryBytes is a soft limit, which makes Go return freed memory promptly.
	childMemoryBytes = 32 << 20
)

// Serve is the child process. It returns as soon as in is closed, so the
// process cannot outlive its parent.
func Serve(in io.Reader, out io.Writer) error {
	// A terminal or systemd signals the whole group, but the parent has yet to save.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	debug.SetGCPercent(childGCPercent)
	debug.SetMemoryLimit(childMemoryBytes)
	s := newService(func(reason string) { fmt.Fprintln(os.Stderr, discardNotice+reason) })
	go s.limitResidentMemory()
	// The server itself would wait for calls in progress after the end of its input.
	requests, feed := io.Pipe()
	go serve(s, duplex{requests, out, requests})
	_, err := io.Copy(feed, in)
	return err
}

func serve(s *service, conn io.ReadWriteCloser) {
	server := rpc.NewServer()
	if err := server.RegisterName(serviceName, s); err != nil {
		panic(err)
	}
	server.ServeConn(conn)
}

type duplex struct {
	io.Reader
	io.Writer
	io.Closer
}

// child is a running service, as its parent sees it.
type child struct {
	*rpc.Client
	// kill does not wait: a process that is stuck on its disk dies only when that answers.
	kill  func()
	ended chan struct{}
	// Once ended is closed, these say why, and whether its data may be to blame.
	reason  error
	crashed bool
}

func startInProcess(discarded func(reason string)) *child {
	near, far := net.Pipe()
	c := &child{Client: rpc.NewClient(near), kill: func() { near.Close() }, ended: make(chan struct{}), reason: errClosed}
	go func() {
		defer close(c.ended)
		s := newService(discarded)
		serve(s, far)
		_ = s.Stop(true, nil)
	}()
	return c
}

func startProcess(command []string, discarded func(reason string)) (*child, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Args[0] = os.Args[0]
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	stderr, errErr := cmd.StderrPipe()
	if err := errors.Join(inErr, outErr, errErr, cmd.Start()); err != nil {
		return nil, fmt.Errorf("cannot start the checkpoint's process: %w", err)
	}
	c := &child{Client: rpc.NewClient(duplex{stdout, stdin, stdin}), ended: make(chan struct{})}
	c.kill = func() {
		_ = cmd.Process.Kill()
		stdin.Close()
		stdout.Close()
	}
	go func() {
		defer close(c.ended)
		var said string
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			if reason, ok := strings.CutPrefix(lines.Text(), discardNotice); ok {
				discarded(reason)
			} else {
				said = cmp.Or(said, lines.Text())
			}
		}
		stderr.Close()
		err := cmd.Wait()
		c.reason = fmt.Errorf("the checkpoint's process ended: %s", cmp.Or(said, fmt.Sprint(err)))
		// Go turns a fault into an exit status, so a signal came from outside.
		c.crashed = cmd.ProcessState.ExitCode() > 0
	}()
	return c, nil
}

// call gives up when ctx ends, even if the child has stopped reading. It calls
// finished once the call is really over; until then, reply may be written.
func (c *child) call(ctx context.Context, method string, args, reply any, finished func()) error {
	result := make(chan error, 1)
	go func() {
		defer finished()
		result <- c.Call(serviceName+"."+method, args, reply)
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// stop lets Badger close, which makes the next start quicker.
func (c *child) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	_ = c.call(ctx, "Stop", true, nil, func() {})
	c.kill()
	select {
	case <-c.ended:
	case <-ctx.Done():
	}
}
