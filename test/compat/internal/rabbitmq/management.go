package rabbitmq

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/warrenmq/warren/test/internal/lab"
)

// Request calls the management API, which is far quicker than rabbitmqctl.
func (s *Server) Request(ctx context.Context, method, path string, body map[string]any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	_, err = s.call(ctx, method, path, string(encoded))
	return err
}

// Export returns the server's definitions file.
func (s *Server) Export(ctx context.Context) (string, error) {
	return s.call(ctx, http.MethodGet, "definitions", "")
}

// Import sends one as it is.
func (s *Server) Import(ctx context.Context, file string) error {
	_, err := s.call(ctx, http.MethodPost, "definitions", file)
	return err
}

func (s *Server) call(ctx context.Context, method, path, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://127.0.0.1:15672/api/"+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.SetBasicAuth(lab.User, lab.Password)
	request.Header.Set("Content-Type", "application/json")
	response, err := s.http.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return string(answer), err
}
