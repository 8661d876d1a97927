package doctor

import (
	"errors"
	"slices"
	"testing"

	"github.com/warrenmq/warren/agent/control"
)

func TestACutOffNodeDoesNotTakeTheActiveForAStranger(t *testing.T) {
	c := healthy()
	c.status.Node, c.status.Active, c.n1.Trouble = "n2", "", errors.New("no answer")
	findings := Judge(c.status, []Examination{c.n1, c.n2}).Findings
	wantOnly(t, slices.DeleteFunc(findings, func(f control.Finding) bool { return f.Check != "vip" }), "unless that is n1, which could not be checked")
}
