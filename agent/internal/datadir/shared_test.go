package datadir

import (
	"strings"
	"testing"
)

func TestASharedDiskThatWasLeftIsRefused(t *testing.T) {
	disk := Shared{t.TempDir()}
	if err := disk.CheckNotLeft(); err != nil {
		t.Fatal(err)
	}
	if err := disk.MarkLeft(7); err != nil {
		t.Fatal(err)
	}
	if err := disk.CheckNotLeft(); err == nil || !strings.Contains(err.Error(), "after epoch 7") {
		t.Errorf("got %v", err)
	}
}
