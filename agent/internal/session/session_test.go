package session

import (
	"testing"
	"time"

	"github.com/warrenmq/warren/broker/admin"
)

func TestATokenNeedsOneKeyInCommon(t *testing.T) {
	ann, old, next := admin.User{Name: "ann", Password: admin.HashPassword("x")}, []byte("old"), []byte("next")
	token := Issue(time.Unix(1e9, 0), ann, [][]byte{next, old})
	if !token.Proves(ann, [][]byte{old}) || !token.Proves(ann, [][]byte{next}) || token.Proves(ann, [][]byte{[]byte("other")}) {
		t.Error("a rotation is not followed")
	}
	if token.Began++; token.Proves(ann, [][]byte{old}) {
		t.Error("a session could be made longer")
	}
}

func TestLogoutsAreBoundedAndNoneIsUndone(t *testing.T) {
	now := time.Unix(1e9, 0)
	token := func(i int64) Token { return Token{User: "ann", Began: now.UnixNano() + i} }
	var all Logouts
	for i := range int64(3 * maxLogoutsEach) {
		all = all.Merge(now, Logout(token(i)))
	}
	if len(all["ann"]) != maxLogoutsEach || !all.Ended(token(0)) || all.Ended(token(999)) {
		t.Errorf("got %v", all)
	}
	if left := all.Merge(now.Add(2*Lifetime), nil); len(left) > 0 {
		t.Errorf("%v have not expired", left)
	}
}
