package differential

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/warrenmq/warren/test/compat/internal/frames"
	"github.com/warrenmq/warren/test/internal/lab"
)

// observer is the connection that looks at queues, which no step can name.
const observer = "observer"

const maxShownBodyBytes = 64

// session is one sequence on one broker.
type session struct {
	Broker
	connections map[string]*connection
	names       names
	made        made

	step int
	// streams has what the broker sent during this step. Order counts only
	// within a stream: a channel's replies, its publishes' fates, or one consumer.
	streams map[string][]string
	probed  frames.Method
}

func newSession(broker Broker) *session {
	return &session{Broker: broker, connections: make(map[string]*connection), names: names{}, made: newMade()}
}

// connect returns the connection of that name with the channel open.
func (s *session) connect(ctx context.Context, name string, number uint16) (*connection, *channel, error) {
	c := s.connections[name]
	if c == nil || c.conn == nil {
		socket, err := s.Dial(ctx)
		if err != nil {
			return nil, nil, err
		}
		user := lab.User
		if name == "U" {
			user = RestrictedUser
		}
		conn, err := frames.Open(socket, user, lab.Password)
		if err != nil {
			return nil, nil, err
		}
		c = &connection{conn: conn, channels: make(map[uint16]*channel)}
		c.heard = func(number uint16, ch *channel, m frames.Method) { s.heard(name, number, ch, m) }
		s.connections[name] = c
	}
	ch, err := c.channel(number)
	return c, ch, err
}

func (s *session) play(ctx context.Context, line string) error {
	next, err := parseStep(line)
	if err != nil {
		return err
	}
	s.step++
	s.streams = make(map[string][]string)
	m := next.method
	s.made.asked(next)
	if next.admin {
		s.streams["admin"] = []string{fmt.Sprint("accepted=", s.Admin(ctx, m) == nil)}
		return nil
	}
	for field := range m.Fields {
		if text := m.Text(field); text != "" {
			m.Fields[field] = s.names.reveal(text)
		}
	}
	if count := m.Number("repeat"); count > 0 {
		m.Fields["body"] = strings.Repeat(m.Text("body"), int(count))
		delete(m.Fields, "repeat")
	}
	c, ch, err := s.connect(ctx, next.connection, next.channel)
	if errors.Is(err, frames.ErrRefused) {
		s.streams["login"] = []string{err.Error()}
		return nil
	}
	if err != nil || !ch.sending(m) {
		return err
	}
	return c.perform(next.channel, m)
}

func (s *session) heard(connection string, number uint16, ch *channel, m frames.Method) {
	if number == probeChannel {
		s.probed = m
		return
	}
	if m.Name == "queue.declare-ok" {
		s.made.declared(m.Text("queue"), connection)
	}
	if body := m.Text("body"); len(body) > maxShownBodyBytes {
		m.Fields["body"] = fmt.Sprintf("%d bytes with the CRC %08x", len(body), crc32.ChecksumIEEE([]byte(body)))
	}
	consumer := s.names.hide(m.Text("consumer-tag"))
	stream, lines := consumer, []string(nil)
	switch {
	case ch == nil:
	case m.Name == "basic.deliver" || m.Name == "basic.get-ok":
		ch.delivered(m, s.step, consumer)
	case m.Name == "basic.ack" || m.Name == "basic.nack":
		stream, lines = "publishes", ch.confirmed(m)
	case m.Name == "basic.return":
		stream = "publishes"
	}
	if lines == nil {
		lines = []string{m.String()}
	}
	who := fmt.Sprint(connection, number)
	for _, line := range lines {
		s.streams[who+" "+stream] = append(s.streams[who+" "+stream], who+" "+line)
	}
}

// deathTime matches a plausible time in seconds.
var deathTime = regexp.MustCompile(`time=\{timestamp=\d{10}\}`)

// observe returns all that this step has caused so far, and the queues' counts.
func (s *session) observe(ctx context.Context) ([]string, error) {
	counts, err := s.countQueues(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(s.connections)) {
		if err := s.connections[name].flush(); err != nil {
			return nil, err
		}
	}
	var lines []string
	for _, stream := range slices.Sorted(maps.Keys(s.streams)) {
		lines = append(lines, s.streams[stream]...)
	}
	lines = append(lines, counts...)
	for i, line := range lines {
		line = deathTime.ReplaceAllString(s.names.hide(line), "time=*")
		for _, r := range s.Rewrites {
			line = r.Pattern.ReplaceAllString(line, r.Replacement)
		}
		lines[i] = line
	}
	return lines, nil
}

// probe sends a method outside the sequence, and returns the answer.
func (s *session) probe(ctx context.Context, connection, method string, fields frames.Table) (frames.Method, error) {
	c, _, err := s.connect(ctx, connection, probeChannel)
	if err != nil {
		return frames.Method{}, err
	}
	s.probed = frames.Method{}
	err = c.call(probeChannel, method+"-ok", frames.Method{Name: method, Fields: fields})
	return s.probed, err
}
