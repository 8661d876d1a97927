package gate

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/warrenmq/warren/agent/internal/throttle"
)

func TestTheActiveTakesNoLongerThanTheNodeThatAsksWillWait(t *testing.T) {
	routes := NewTable()
	routes.OnActive().Read("/api/left", Administrator, func(w http.ResponseWriter, r *http.Request) {
		deadline, limited := r.Context().Deadline()
		Answer(w, limited && time.Until(deadline) < time.Hour, nil)
	}).Timeout = 2 * time.Hour
	active := httptest.NewServer(New(nil, throttle.New()).ForPeers(routes))
	defer active.Close()
	conn, err := net.Dial("tcp", active.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	answer := httptest.NewRecorder()
	forward(answer, httptest.NewRequestWithContext(ctx, http.MethodGet, "/api/left", nil), Caller{trusted: true}, conn)
	if got := answer.Body.String(); got != "true" {
		t.Errorf("got %q", got)
	}
}
