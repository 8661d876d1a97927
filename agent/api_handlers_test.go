package agent

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func echo[Request any](_ context.Context, request Request) (Request, error) { return request, nil }

func TestACommandDoesNotActOnWhatWasLeftOut(t *testing.T) {
	failover, standby := handleWith(decodeFailover, echo), handleWith(decodeSwitch, echo)
	for _, c := range []struct {
		route  http.HandlerFunc
		body   string
		status int
		answer string
	}{
		{failover, ``, 400, "the body is missing"},
		{failover, `null`, 400, "the body is missing"},
		{failover, `{"too": "n2"}`, 400, "too"},
		{failover, `{}`, 200, `{"to":""}`},
		{failover, `{"to": "n2"}`, 200, `{"to":"n2"}`},
		{standby, ``, 400, "the body needs"},
		{standby, `{"node": "n2"}`, 400, "the body needs"},
		{standby, `{"node": "n2", "on": false}`, 200, `{"on":false,"node":"n2"}`},
		{standby, `{"node": "n2", "on": true}`, 200, `{"on":true,"node":"n2"}`},
	} {
		got := httptest.NewRecorder()
		c.route(got, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(c.body)))
		if got.Code != c.status || !strings.Contains(got.Body.String(), c.answer) {
			t.Errorf("%q: got %d %s, want %d %s", c.body, got.Code, got.Body, c.status, c.answer)
		}
	}
}
