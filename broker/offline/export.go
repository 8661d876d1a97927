package offline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/backup"
	"github.com/warrenmq/warren/broker/internal/store"
	"github.com/warrenmq/warren/replicate"
)

// Export writes messages as lines of JSON, shaped like the answers to a get in
// RabbitMQ's management API. Queues are interleaved, and each is in its own order.
// What cannot be read is named in the result, and is not an error.
type Export struct {
	// To takes each line in one Write.
	To io.Writer
	// Vhost and Queue, unless they are empty, choose the messages.
	Vhost, Queue string
	// Node, if it is known, is whose data directory it is. Mirrored queues that it was behind on are then named.
	Node string
}

type exporter struct {
	Export
	ctx    context.Context
	lines  *json.Encoder
	began  time.Time
	queues map[[2]string]struct{}
	result admin.Exported
	// writeErr is the failure of To.
	writeErr error
	// matched is set once a queue is found that is asked for.
	matched bool
	// where is the directory that is being read, if it is one of several, and setAside is the same if it was displaced.
	where, setAside string
	// Large bodies have a reader of their own, so that the block of messages stays at hand.
	messages, pieces store.Reader
}

func (e Export) start(ctx context.Context) *exporter {
	lines := json.NewEncoder(e.To)
	lines.SetEscapeHTML(false)
	return &exporter{Export: e, ctx: ctx, lines: lines, began: time.Now().UTC(), queues: map[[2]string]struct{}{}}
}

func (x *exporter) wants(q store.QueueDefinition) bool {
	return (x.Vhost == "" || x.Vhost == q.Vhost) && (x.Queue == "" || x.Queue == backup.NameOf(q))
}

func (x *exporter) warn(format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	if x.where != "" {
		warning = "in " + x.where + ", " + warning
	}
	x.result.Warnings = append(x.result.Warnings, warning)
}

func (x *exporter) warnOfBlocks(unreadable []replicate.Range) {
	for _, r := range unreadable {
		x.warn("blocks %d to %d cannot be read, nor any messages, acks and definitions in them", r.From, r.Through)
	}
}

// queuedMessage is a message in one queue.
type queuedMessage struct {
	queue                    store.QueueDefinition
	seq                      store.Seq
	redelivered, uncommitted bool
}

// write takes a message with the outcome of reading it.
func (x *exporter) write(c queuedMessage, m store.Message, unread error, from store.Blocks) error {
	if err := x.ctx.Err(); err != nil {
		return err
	}
	if unread == nil && len(m.Chunks.Blocks) > 0 {
		m.Body, unread = x.readBody(from, &m)
	}
	var l line
	if unread == nil {
		l, unread = newLine(c, &m)
	}
	if unread != nil {
		backup.NoteMissing(&x.result.Missing, x.began, c.queue, []store.Span{{From: c.seq, To: c.seq + 1}})
		return nil //nolint:nilerr // it is named instead
	}
	x.queues[[2]string{l.Vhost, l.Queue}] = struct{}{}
	if l.SetAside = text(x.setAside); l.SetAside != "" {
		x.result.SetAside++
	}
	x.result.Messages, x.result.Queues = x.result.Messages+1, len(x.queues)
	if c.uncommitted {
		x.result.Uncommitted++
	}
	x.writeErr = x.lines.Encode(l)
	return x.writeErr
}

// end takes the outcome of the last step.
func (x *exporter) end(err error) (admin.Exported, error) {
	if err == nil && !x.matched && x.Vhost+x.Queue != "" {
		err = errNoQueue
	}
	return x.result, err
}

func (x *exporter) readBody(from store.Blocks, m *store.Message) ([]byte, error) {
	body := make([]byte, 0, m.BodyBytes)
	for piece, err := range x.pieces.Pieces(from, m.Chunks, m.BodyBytes) {
		if err != nil {
			return nil, err
		}
		body = append(body, piece...)
	}
	return body, nil
}

// Backup exports a backup file. Of a damaged one, it exports what lies before the damage.
func (e Export) Backup(ctx context.Context, file io.ReaderAt) (admin.Exported, error) {
	indexed, err := backup.Index(ctx, file)
	if err != nil {
		return admin.Exported{}, err
	}
	x := e.start(ctx)
	if indexed.Flaw != nil {
		x.warn("only the start of the backup can be read: %v", indexed.Flaw)
	}
	return x.end(x.writeQueues(indexed.Store, indexed, nil, func(store.QueueID, store.Item) bool { return false }))
}

var errNoQueue = errors.New("it has no durable queue that matches the virtual host and the name asked for")
