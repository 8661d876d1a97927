package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Volume is a kind of volume, as a label.
type Volume string

// The kinds of volume.
const (
	Home     Volume = "home"
	Mirrored Volume = "mirrored"
)

// Outcome is how a takeover or a fence has ended, as a label.
type Outcome string

// The outcomes. Only a fence is called off.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	CalledOff Outcome = "called_off"
)

// Events counts what would be over before a scrape could see it.
type Events struct {
	commits           *prometheus.HistogramVec
	takeovers, fences *prometheus.CounterVec
}

// NewEvents starts every series at zero, or a rate would miss its first event.
func NewEvents() *Events {
	e := &Events{
		commits: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "warren_commit_duration_seconds",
			Help:    "Time from when a block is first waited for until every copy in sync has it on disk, for the volumes that this node leads.",
			Buckets: []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10},
		}, []string{"volume"}),
		takeovers: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "warren_takeovers_total", Help: "Epochs that this node has won, by whether it went on to serve.",
		}, []string{"outcome"}),
		fences: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "warren_fences_total", Help: "Times that this node has tried to switch another off.",
		}, []string{"outcome"}),
	}
	e.Commits(Home)
	e.Commits(Mirrored)
	for _, outcome := range []Outcome{Succeeded, Failed} {
		e.takeovers.WithLabelValues(string(outcome))
		e.fences.WithLabelValues(string(outcome))
	}
	e.fences.WithLabelValues(string(CalledOff))
	return e
}

// Commits returns what takes each block's time. That neither blocks nor allocates.
func (e *Events) Commits(of Volume) func(time.Duration) {
	histogram := e.commits.WithLabelValues(string(of))
	return func(took time.Duration) { histogram.Observe(took.Seconds()) }
}

// Takeover is given what kept the node from serving, if anything did.
func (e *Events) Takeover(failure error) {
	outcome := Succeeded
	if failure != nil {
		outcome = Failed
	}
	e.takeovers.WithLabelValues(string(outcome)).Inc()
}

// Fence counts one.
func (e *Events) Fence(outcome Outcome) { e.fences.WithLabelValues(string(outcome)).Inc() }
