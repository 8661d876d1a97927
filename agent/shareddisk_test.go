package agent

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren/replicate"
	"github.com/warrenmq/warren/replicate/shareddisk"
)

func TestALookFromBeforeTheFormatIsNoReasonToFormatAgain(t *testing.T) {
	var s state
	s.report.Record.Shared = replicate.SharedDisk{Kind: replicate.SAN, Epoch: 1, Block: 1}
	s.shared = sharedState{kind: replicate.SAN, looked: true, lookedEarly: true, unusable: shareddisk.ErrNotOurs}
	if warning, unfit := s.diskUnusable(), s.unfitForDisk(); strings.Contains(warning, "format_shared_disk") || warning == "" || unfit == "" {
		t.Errorf("until the next look, the warning is %q, and the node is unfit because %q", warning, unfit)
	}
	s.shared.lookedEarly = false
	if warning := s.diskUnusable(); !strings.Contains(warning, "attach the right one") {
		t.Errorf("after it, the warning is %q", warning)
	}
}
