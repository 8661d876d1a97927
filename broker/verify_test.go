package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warrenmq/warren/broker/admin"
)

func (m *member) verify() admin.MirrorsCheck {
	return must(m.broker.VerifyMirrors(m.t.Context(), func(done, total int64) { equal(m.t, "the progress is within the total", done <= total, true) }))
}

func TestVerifyMendsAMirrorAndNamesWhatAMasterHasLost(t *testing.T) {
	c := startActiveActive(t, 3, traits{})
	n1, n2, n3 := c.members[0], c.members[1], c.members[2]
	c.place("mended", nil, "n2", "n3")
	c.place("ruined", nil, "n2")
	c.place("sound", nil, "n2", "n3")
	publisher := n1.client()
	publisher.say("mended", "mendable", "later", "last")
	publisher.say("ruined", "doomed", "later", "last")
	publisher.say("sound", "unharmed", "later", "last")
	equal(t, "copies and troubles", fmt.Sprint(n3.verify().Copies, n3.verify().Troubled, n1.verify().Copies), "2 [] 0")

	n3.spoilIn("queues/*/*.segment", []byte("mendable"))
	found := n3.verify()
	equal(t, "the repair", fmt.Sprint(found.Unsound, found.Troubled), "0 [{/ mended  1 0 0}]")
	equal(t, "troubles afterwards", len(n3.verify().Troubled), 0)

	n2.crash() // or it would mend the block from its memory
	n2.spoilIn("queues/*/*.segment", []byte("doomed"))
	n2.revive()
	c.awaitPlace("ruined", "n2")
	for _, queue := range []string{"mended", "sound"} {
		c.awaitPlace(queue, "", "n2", "n3")
		check(c.mirroring().MoveQueue(t.Context(), "/", queue, "n2", false))
		c.awaitPlace(queue, "n2", "n3")
	}
	found = n2.verify()
	equal(t, "the loss", fmt.Sprint(found.Unsound, found.Troubled), "1 [{/ ruined  0 0 1}]")
	check(n2.broker.Inspect(t.Context()))
	equal(t, "its name", strings.Contains(fmt.Sprint(n2.broker.Damage().Losses), `lost message 1 of queue "ruined" in vhost "/"`), true)

	// The master answers, and has no such copies.
	c.change(func() { n2.running = n1.broker })
	found = n3.verify()
	c.change(func() { n2.running = n2.broker })
	equal(t, "unsound", found.Unsound, 2)
	equal(t, "the problem is named", strings.Contains(found.Troubled[0].Problem, "cannot be compared with that of n2"), true)
}
