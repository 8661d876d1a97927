package test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/warrenmq/warren/agent/control"
	"github.com/warrenmq/warren/test/internal/lab"
)

// ctl runs agentctl, which must succeed, and returns what it says.
func ctl(t testing.TB, n *lab.Node, args ...string) string {
	t.Helper()
	output, err := n.Ctl(args...)
	must(t, err)
	return output
}

// operate is ctl, and logs the exchange.
func operate(t *testing.T, node *lab.Node, args ...string) string {
	t.Helper()
	output, err := node.Ctl(args...)
	must(t, err)
	t.Logf("%s$ agentctl %s\n%s", node.Name, strings.Join(args, " "), output)
	return output
}

func ctlJSON[T any](t testing.TB, n *lab.Node, args ...string) (answer T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(ctl(t, n, append(args, "--json")...)), &answer))
	return answer
}

func wantOutput(t *testing.T, n *lab.Node, want string, args ...string) {
	t.Helper()
	if got := ctl(t, n, args...); got != want {
		t.Errorf("%q\n got %q\nwant %q", args, got, want)
	}
}

func demandOutput(t *testing.T, node *lab.Node, command, want string) {
	t.Helper()
	if output, err := node.Ctl(strings.Fields(command)...); err != nil || !strings.Contains(output, want) {
		t.Errorf("%s said %q, and ended with %v", command, output, err)
	}
}

func wantComplaint(t *testing.T, n *lab.Node, phrase string, args ...string) {
	t.Helper()
	_, err := n.Ctl(args...)
	if err == nil {
		t.Errorf("%q succeeded", args)
	} else if _, said, _ := strings.Cut(err.Error(), "agentctl: "); !strings.Contains(said, phrase) {
		t.Errorf("%q is not in: %v", phrase, err)
	}
}

// refusedWith looks past the command line, which the error of Ctl repeats.
func refusedWith(err error, phrase string) bool {
	_, said, exited := strings.Cut(fmt.Sprint(err), ": exit status ")
	return exited && strings.Contains(said, phrase)
}

// wantCtlRefusal is for a refusal that the rest of the test builds on.
func wantCtlRefusal(t *testing.T, node *lab.Node, phrase string, args ...string) {
	t.Helper()
	if _, err := node.Ctl(args...); !refusedWith(err, phrase) {
		t.Fatalf("agentctl %v on %s: want %q, got %v", args, node.Name, phrase, err)
	}
}

func verify(t testing.TB, node *lab.Node) (found control.Verification) {
	t.Helper()
	output, err := node.Ctl("verify", "--json")
	must(t, json.NewDecoder(strings.NewReader(output)).Decode(&found))
	if found.Sound != (err == nil) {
		t.Fatalf("agentctl verify said %s, and ended with %v", output, err)
	}
	return found
}
