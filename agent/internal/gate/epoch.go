package gate

import (
	"net/http"
	"strconv"

	"github.com/warrenmq/warren/broker/admin"
)

// A browser sends a request again if its connection is reset, as it is when the VIP moves.
// The header ties a request to one active's term, so that the successor does not purge a second time.
const (
	epochRoute  = "/api/warren/epoch"
	epochHeader = "Warren-Epoch"
)

// AddEpochRoute adds the route that says what to put in that header.
func (g *Gate) AddEpochRoute(t Table) {
	t.OnActive().Read(epochRoute, Management, func(w http.ResponseWriter, _ *http.Request) {
		Answer(w, map[string]uint64{"epoch": g.node.Epoch()}, nil)
	})
}

func (g *Gate) checkEpoch(r *http.Request) error {
	if meant := r.Header.Get(epochHeader); meant != "" && meant != strconv.FormatUint(g.node.Epoch(), 10) {
		return refuse(http.StatusConflict, string(admin.ErrRefused), "there has been a takeover since this was sent, and the old active may have carried it out; check, and then try again")
	}
	return nil
}
