package metrics

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
)

// sink takes the series of one scrape.
type sink chan<- prometheus.Metric

// gauges returns what adds one series of a family.
func (s sink) gauges(name, help string, labels ...string) func(value float64, labels ...string) {
	return s.family(prometheus.GaugeValue, name, help, labels)
}

func (s sink) counters(name, help string, labels ...string) func(value float64, labels ...string) {
	return s.family(prometheus.CounterValue, name, help, labels)
}

func (s sink) family(kind prometheus.ValueType, name, help string, labels []string) func(value float64, labels ...string) {
	desc := prometheus.NewDesc(name, help, labels, nil)
	return func(value float64, labels ...string) {
		texts := make([]string, len(labels))
		for i, label := range labels {
			texts[i] = asText(label)
		}
		s <- prometheus.MustNewConstMetric(desc, kind, value, texts...)
	}
}

func (s sink) gauge(name, help string, value float64) { s.gauges(name, help)(value) }

func (s sink) count(name, help string, value int) { s.gauge(name, help, float64(value)) }

func (s sink) flag(name, help string, value bool) { s.gauge(name, help, flag(value)) }

func (s sink) time(name, help string, at time.Time) {
	s.gauge(name, help, float64(at.UnixMilli())/1000)
}

func (s sink) counter(name, help string, value uint64) {
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.CounterValue, float64(value))
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

// escape is not U+FFFD, which PromQL refuses in a query.
const escape = '␛'

// asText writes each byte that is no printable UTF-8 as the escape and two hexadecimal digits. The
// escape itself gets the same, so two names never share a label, which would fail the scrape.
func asText(name string) string {
	unfit := func(r rune) bool { return r == escape || r == utf8.RuneError || unicode.IsControl(r) }
	if !strings.ContainsFunc(name, unfit) {
		return name
	}
	var text strings.Builder
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		if unfit(r) {
			for _, b := range []byte(name[:size]) {
				fmt.Fprintf(&text, "%c%02x", escape, b)
			}
		} else {
			text.WriteRune(r)
		}
		name = name[size:]
	}
	return text.String()
}
