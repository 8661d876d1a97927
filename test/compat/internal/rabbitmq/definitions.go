package rabbitmq

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/warrenmq/warren/test/internal/lab"
)

// Export returns the server's definitions file.
func (s *Server) Export(ctx context.Context) (string, error) {
	return s.definitions(ctx, http.MethodGet, "")
}

// Import sends one as it is.
func (s *Server) Import(ctx context.Context, file string) error {
	_, err := s.definitions(ctx, http.MethodPost, file)
	return err
}

func (s *Server) definitions(ctx context.Context, method, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://127.0.0.1:15672/api/definitions", strings.NewReader(body))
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
		err = fmt.Errorf("%s definitions: %s: %s", method, response.Status, answer)
	}
	return string(answer), err
}
