package failcount

import (
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
)

func minute(n int) time.Time { return time.Unix(0, 0).Add(time.Duration(n) * time.Minute) }

func TestTheThresholdBars(t *testing.T) {
	c := Counter{Threshold: 2, Timeout: time.Hour}
	for count, barred := range []bool{false, true, true} {
		if c.Add(minute(0), "it broke"); c.Failures().Count != count+1 || c.Failures().Barred != barred {
			t.Errorf("after %d failures: %+v", count+1, c.Failures())
		}
	}
}

func TestAFailureToStartBarsAtOnceAndRestsLongerEachTime(t *testing.T) {
	c := Counter{Threshold: 3, Timeout: time.Hour}
	for _, want := range []float64{5, 10, 20, 40, 60, 60} {
		if rest := c.AddFatal(minute(0), "it broke"); rest.Seconds() != want || !c.Failures().Barred {
			t.Errorf("got %s and %+v, want %g s", rest, c.Failures(), want)
		}
	}
}

func TestACountExpiresOnlyWhileNoNodeFails(t *testing.T) {
	c := Counter{Threshold: 1, Timeout: 10 * time.Minute}
	c.Add(minute(0), "it broke")
	peers := []gossip.Peer{{Name: "n2"}}
	for now := 1; now <= 50; now++ {
		if now%8 == 0 && now <= 40 { // by a clock that is far behind
			peers[0].Report.Failures = &control.Failures{At: minute(now - 1000)}
		}
		if c.Observe(minute(now), peers); (c.Failures() == nil) != (now == 50) {
			t.Fatalf("after %d minutes: %+v", now, c.Failures())
		}
	}
}
