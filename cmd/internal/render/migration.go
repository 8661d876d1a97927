package render

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/broker/migrate"
)

// Survey leaves out the findings, which are shown among the import's.
func Survey(s migrate.Survey) string {
	rows := [][]string{{"VHOST", "QUEUES", "MESSAGES", "CONSUMERS"}}
	for _, v := range s.Vhosts {
		rows = append(rows, []string{Escape(v.Name), humanize.Comma(int64(v.Queues)), humanize.Comma(v.Messages), humanize.Comma(int64(v.Consumers))})
	}
	text := fmt.Sprintf("RabbitMQ %s, cluster %s, %s\n\n", Escape(s.Version), Escape(s.Cluster), english.Plural(s.Nodes, "node", ""))
	if len(s.Vhosts) > 0 {
		text += Table(rows, true) + "\n"
	}
	return text
}

// Drain counts both sides. It has no row for a queue that is empty on both and has had nothing to move.
func Drain(outcomes []migrate.Outcome) string {
	rows := [][]string{{"VHOST", "QUEUE", "MOVED", "ON RABBITMQ", "ON WARREN", "NOTE"}}
	var moved int64
	var left, here sum
	for _, o := range outcomes {
		moved += o.Moved
		row := []string{Escape(o.Vhost), Escape(o.Name), humanize.Comma(o.Moved), left.add(o.LeftOnRabbitMQ), here.add(o.OnWarren), ""}
		if o.Failed {
			row[5] = "failed: " + Escape(o.Reason)
		} else if o.Reason != "" {
			row[5] = "skipped: " + Escape(o.Reason)
		}
		if o.Moved > 0 || !o.Done() || o.OnWarren != nil && *o.OnWarren > 0 {
			rows = append(rows, row)
		}
	}
	var text strings.Builder
	if len(rows) > 1 {
		for line := range strings.Lines(Table(rows, true)) {
			text.WriteString(strings.TrimRight(line, " \n") + "\n")
		}
		text.WriteString("\n")
	}
	fmt.Fprintf(&text, "Moved: %s. In %s, RabbitMQ has %s and Warren has %s.\n", humanize.Comma(moved), english.Plural(len(outcomes), "queue", ""), left, here)
	return text.String()
}

// sum is of counts that may be unknown.
type sum struct {
	total   int64
	partial bool
}

func (s *sum) add(count *int64) (shown string) {
	if count == nil {
		s.partial = true
		return "-"
	}
	s.total += *count
	return humanize.Comma(*count)
}

func (s sum) String() string {
	if s.partial {
		return "at least " + humanize.Comma(s.total)
	}
	return humanize.Comma(s.total)
}
