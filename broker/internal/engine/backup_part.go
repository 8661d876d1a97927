package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/warrenmq/warren/broker/internal/backup"
	"github.com/warrenmq/warren/broker/internal/peer"
	"github.com/warrenmq/warren/broker/internal/store"
)

// This file is both ends of the stream that carries one mirrored queue into a backup.
// Each signal is one byte.
//
//	master  halts its couriers, and signals
//	active  signals
//	master  sends a backup's header and snapshot
//	active  signals, and the couriers go on
//	active  signals when it is this queue's turn
//	master  sends the rest of the backup, and hangs up

// maxHalt is how long a master halts its couriers before it hangs up.
const maxHalt = time.Minute

var errSilent = errors.New("no answer has come")

// backupPart is the active's end.
type backupPart struct {
	id     store.QueueID
	name   string
	site   peer.Site
	conn   net.Conn
	hangUp context.CancelFunc
	reader *backup.Reader
	err    error
}

func (p *backupPart) fail(err error) {
	p.hangUp()
	p.err = fmt.Errorf("its master on %s does not send it: %w", p.site.Node, err)
}

func (p *backupPart) promptly(step func() error) error {
	impatience := time.AfterFunc(backupPatience, p.hangUp)
	if err := step(); impatience.Stop() {
		return err
	}
	return errSilent
}

func (p *backupPart) open(ctx context.Context, e *Engine) error {
	ctx, p.hangUp = context.WithCancel(ctx)
	return p.promptly(func() (err error) {
		if p.conn, err = e.node.Dial.Open(ctx, e.greeting(peer.Backup, p.site)); err != nil {
			return err
		}
		return awaitSignal(p.conn)
	})
}

func (p *backupPart) snapshot() error {
	return p.promptly(func() (err error) {
		if err = p.signal(); err == nil {
			p.reader, err = backup.NewReader(p.conn)
		}
		return err
	})
}

// release has no more need of a master whose volume is empty.
func (p *backupPart) release() error {
	if p.reader.Empty() {
		p.hangUp()
		return nil
	}
	return p.promptly(p.signal)
}

func (p *backupPart) signal() error { return signal(p.conn) }

func signal(to io.Writer) error {
	_, err := to.Write([]byte{1})
	return err
}

func awaitSignal(from io.Reader) error {
	_, err := io.ReadFull(from, make([]byte, 1))
	return err
}

// SendBackup is a master's end. The active learns of any failure by the stream's.
func (e *Engine) SendBackup(conn net.Conn) {
	ctx, cancel := e.whileAlive(context.Background())
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	release := e.haltCouriers()
	defer release()
	impatience := time.AfterFunc(maxHalt, cancel)
	defer impatience.Stop()
	if signal(conn) != nil || awaitSignal(conn) != nil {
		return
	}
	patient, giveUp := context.WithTimeout(ctx, backupPatience)
	defer giveUp()
	if e.confirmIfAble(patient) != nil {
		return
	}
	e.mu.Lock()
	source, err := e.holdSnapshot(ctx, backup.Header{})
	e.mu.Unlock()
	if err != nil {
		return
	}
	source.Pause = func() error {
		if err := awaitSignal(conn); err != nil {
			cancel() // nobody would read an apology
			return err
		}
		impatience.Stop()
		release()
		return awaitSignal(conn)
	}
	_, _ = backup.Write(ctx, conn, *source)
}
