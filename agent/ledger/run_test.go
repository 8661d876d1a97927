package ledger

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func TestBadOptions(t *testing.T) {
	urls := []string{"amqp://127.0.0.1/"}
	for want, options := range map[string]Options{
		"at least one AMQP URL": {},
		"URL 2 is not valid":    {URLs: append(urls, "amqp://app:hunter2/#@127.0.0.1/")},
		"the window is -1":      {URLs: urls, Window: -1},
		"the body size is 27":   {URLs: urls, BodyBytes: 27},
		"the rate is -1":        {URLs: urls, Rate: -1},
	} {
		options.Dial = func(context.Context, string, string) (net.Conn, error) {
			t.Error("dialled with bad options")
			return nil, errors.ErrUnsupported
		}
		_, err := Start(bounded(t), options)
		if message := fmt.Sprint(err); !strings.Contains(message, want) || strings.Contains(message, "hunter2") {
			t.Errorf("got %s, want %s", message, want)
		}
	}
}

func TestStartMovesOnFromSilenceAndSaysWhyItFailed(t *testing.T) {
	ctx, cancel := context.WithCancel(bounded(t))
	var dialled []string
	_, err := Start(ctx, Options{
		URLs: []string{"amqp://frozen:1/", "amqp://dead:2/", "amqp://last:3/"},
		Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
			dialled = append(dialled, address)
			switch address {
			case "frozen:1":
				unread, _ := net.Pipe()
				return unread, nil
			case "last:3":
				cancel()
			}
			<-ctx.Done()
			return nil, ctx.Err()
		},
	})
	if got := fmt.Sprint(dialled); got != "[frozen:1 dead:2 last:3]" {
		t.Errorf("dialled %s", got)
	}
	if !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "dead:2: no answer within 1s") {
		t.Errorf("got %v", err)
	}
}
