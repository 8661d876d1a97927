package engine

import (
	"context"
	"errors"
	"testing"

	"github.com/warrenmq/warren/broker/admin"
)

func TestNobodyWaitsToAmendLongerThanTheyWish(t *testing.T) {
	o := operator{&Engine{amending: make(chan struct{}, 1)}}
	ctx, cancel := context.WithCancel(t.Context())
	first := o.beginAmending(ctx)
	cancel()
	if _, err := o.Import(ctx, admin.Definitions{}, admin.ImportOptions{}); first != nil || !errors.Is(err, admin.ErrRefused) {
		t.Fatalf("got %v and %v, want only the second refused", first, err)
	}
}
