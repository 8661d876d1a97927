package doctor

import (
	"strings"
	"testing"
)

func TestAChangeThatAwaitsARestartIsAnsweredWithOne(t *testing.T) {
	if found := AwaitingRestart("n1", []string{"min_copies"}); len(found) != 1 || !strings.HasSuffix(found[0].Next, "systemctl restart warrend") {
		t.Errorf("got %+v", found)
	}
}
