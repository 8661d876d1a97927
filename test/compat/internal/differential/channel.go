package differential

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/test/compat/internal/frames"
)

// channel follows the numbers that two correct brokers may hand out differently:
// the delivery tags of two consumers that one step feeds, and folded confirms.
type channel struct {
	lastTag int64
	held    []delivery
	// noAck says by consumer whether deliveries settle themselves; "" is basic.get.
	noAck map[string]bool
	// asked is the no-ack bit of the last get or consume.
	asked bool

	confirming  bool
	published   int64
	unconfirmed []int64
}

type delivery struct {
	step     int
	consumer string
	tag      int64
}

// sending notes a method on its way out, and turns held=N into a tag. It
// reports false if there is no such delivery.
func (c *channel) sending(m frames.Method) bool {
	switch m.Name {
	case "confirm.select":
		c.confirming = true
	case "basic.publish":
		if c.confirming {
			c.published++
			c.unconfirmed = append(c.unconfirmed, c.published)
		}
	case "basic.get", "basic.consume":
		if c.noAck == nil {
			c.noAck = make(map[string]bool)
		}
		c.asked = m.Flag("no-ack")
		c.noAck[m.Text("consumer-tag")] = c.asked
	case "basic.recover", "basic.recover-async":
		c.held = nil
	case "basic.ack", "basic.nack", "basic.reject":
		return c.settling(m)
	}
	return true
}

func (c *channel) settling(m frames.Method) bool {
	if _, ok := m.Fields["held"]; ok {
		if len(c.held) == 0 {
			return false
		}
		slices.SortStableFunc(c.held, func(a, b delivery) int {
			return cmp.Or(cmp.Compare(a.step, b.step), cmp.Compare(a.consumer, b.consumer))
		})
		m.Fields["delivery-tag"] = c.held[int(m.Number("held"))%len(c.held)].tag
		delete(m.Fields, "held")
	}
	tag := m.Number("delivery-tag")
	c.held = slices.DeleteFunc(c.held, func(d delivery) bool {
		return d.tag == tag || m.Flag("multiple") && (d.tag < tag || tag == 0)
	})
	return true
}

// delivered takes the tag out of a delivery, unless it is not the next in line.
func (c *channel) delivered(m frames.Method, step int, consumer string) {
	tag := m.Number("delivery-tag")
	if c.lastTag++; tag == c.lastTag {
		delete(m.Fields, "delivery-tag")
	}
	noAck, named := c.noAck[m.Text("consumer-tag")]
	if !named {
		noAck = c.asked
		c.noAck[m.Text("consumer-tag")] = noAck
	}
	if !noAck {
		c.held = append(c.held, delivery{step, consumer, tag})
	}
}

// confirmed unfolds an ack or a nack into one line for each publish.
func (c *channel) confirmed(m frames.Method) (lines []string) {
	tag := m.Number("delivery-tag")
	c.unconfirmed = slices.DeleteFunc(c.unconfirmed, func(n int64) bool {
		covered := n == tag || m.Flag("multiple") && n < tag
		if covered {
			lines = append(lines, fmt.Sprintf("%s delivery-tag=%d", m.Name, n))
		}
		return covered
	})
	if lines == nil {
		return []string{m.String() + ", for no publish that was waiting"}
	}
	return lines
}
