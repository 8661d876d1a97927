package differential

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/test/compat/internal/frames"
)

const (
	replyToPrefix  = "amq.rabbitmq.reply-to"
	notFound       = 404
	resourceLocked = 405

	// cleanUpPatience bounds the wait for a closed connection's exclusive queues to go.
	cleanUpPatience = 30 * time.Second
)

// made is what a sequence may have left on a broker.
type made struct {
	// queues has the connection that last declared each, which may be the only one allowed to look.
	queues    map[string]string
	exchanges map[string]bool
	// undo has the admin steps that take back the sequence's.
	undo []frames.Method
}

func newMade() made { return made{queues: make(map[string]string), exchanges: make(map[string]bool)} }

func (m *made) asked(s step) {
	switch name := s.method.Name; {
	case name == "exchange.declare":
		m.exchanges[s.method.Text("exchange")] = true
	case name == "queue.declare" && s.method.Flag("no-wait") && m.queues[s.method.Text("queue")] == "":
		m.declared(s.method.Text("queue"), s.connection)
	case s.admin && strings.HasPrefix(name, "set_"):
		m.undo = append(m.undo, frames.Method{Name: "clear_" + strings.TrimPrefix(name, "set_"), Fields: s.method.Fields})
	}
}

func (m *made) declared(queue, connection string) {
	if queue != "" && !strings.HasPrefix(queue, replyToPrefix) {
		m.queues[queue] = connection
	}
}

// countQueues leaves out the queues that are gone.
func (s *session) countQueues(ctx context.Context) ([]string, error) {
	var lines []string
	for queue, connection := range maps.Clone(s.made.queues) {
		if c := s.connections[connection]; c == nil || c.conn == nil {
			connection = observer
		}
		answer, err := s.probe(ctx, connection, "queue.declare", frames.Table{"queue": queue, "passive": true})
		switch {
		case err != nil:
			return nil, err
		case answer.Number("reply-code") == notFound:
			delete(s.made.queues, queue)
		case answer.Name == "queue.declare-ok":
			lines = append(lines, fmt.Sprintf("queue %q has %d ready, %d consumers",
				s.names.hide(queue), answer.Number("message-count"), answer.Number("consumer-count")))
		default:
			lines = append(lines, fmt.Sprintf("queue %q answers %d", s.names.hide(queue), answer.Number("reply-code")))
		}
	}
	slices.Sort(lines)
	return lines, nil
}

// end leaves the broker as the session found it.
func (s *session) end(ctx context.Context) (err error) {
	s.streams = make(map[string][]string)
	s.hangUp()
	defer s.hangUp()
	for _, undo := range s.made.undo {
		_ = s.Admin(ctx, undo) // what it takes back may have been refused, or taken back already
	}
	for queue := range s.made.queues {
		err = errors.Join(err, s.deleteQueue(ctx, queue))
	}
	for exchange := range s.made.exchanges {
		_, failure := s.probe(ctx, observer, "exchange.delete", frames.Table{"exchange": exchange})
		err = errors.Join(err, failure)
	}
	return err
}

func (s *session) hangUp() {
	for _, c := range s.connections {
		if c.conn != nil {
			_ = c.perform(0, frames.Method{Name: "connection.close"}) // dropping it does as well
			_ = c.drop()
		}
	}
}

func (s *session) deleteQueue(ctx context.Context, queue string) error {
	for deadline := time.Now().Add(cleanUpPatience); time.Now().Before(deadline); time.Sleep(pollEvery) {
		answer, err := s.probe(ctx, observer, "queue.delete", frames.Table{"queue": queue})
		if err != nil || answer.Number("reply-code") != resourceLocked {
			return err
		}
	}
	return fmt.Errorf("the exclusive queue %q outlives its connection", queue)
}
