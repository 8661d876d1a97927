package datadir

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/agent/internal/gossip"
	"github.com/warrenmq/warren/agent/internal/session"
)

const (
	ordersName  = "orders.json"
	historyName = "history.json"
	logoutsName = "logouts.json"
)

// ofCluster keeps a node that has joined another cluster from taking a file along.
type ofCluster[T any] struct {
	Cluster string `json:"cluster"`
	Kept    T      `json:"kept"`
}

func (file ofCluster[T]) within(cluster string, err error) (kept T, _ error) {
	if errors.Is(err, fs.ErrNotExist) {
		return kept, nil
	} else if err != nil || file.Cluster != cluster {
		return kept, err
	}
	return file.Kept, nil
}

// KeepOrders stores the operators' orders. Its caller must not call it twice at once.
func (d *Dir) KeepOrders(cluster string, orders gossip.Orders) error {
	return storeTwice(filepath.Join(d.path, ordersName), ofCluster[gossip.Orders]{cluster, orders})
}

// Orders returns what was last kept for a cluster.
func (d *Dir) Orders(cluster string) (gossip.Orders, error) {
	file, err := loadEither[ofCluster[gossip.Orders]](filepath.Join(d.path, ordersName))
	return file.within(cluster, err)
}

// KeepHistory stores the list of takeovers.
func (d *Dir) KeepHistory(cluster string, takeovers []control.Takeover) error {
	return store(filepath.Join(d.path, historyName), ofCluster[[]control.Takeover]{cluster, takeovers})
}

// History returns what was last kept for a cluster.
func (d *Dir) History(cluster string) ([]control.Takeover, error) {
	file, err := load[ofCluster[[]control.Takeover]](filepath.Join(d.path, historyName))
	return file.within(cluster, err)
}

// KeepLogouts stores the sessions that were ended early.
func (d *Dir) KeepLogouts(logouts session.Logouts) error {
	return store(filepath.Join(d.path, logoutsName), logouts)
}

// Logouts returns what was last kept.
func (d *Dir) Logouts() (session.Logouts, error) {
	logouts, err := load[session.Logouts](filepath.Join(d.path, logoutsName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return logouts, err
}
