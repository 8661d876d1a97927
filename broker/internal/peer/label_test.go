package peer

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/broker/internal/store"
)

// text is nil when it is empty, as it is decoded.
var text = rapid.OneOf(rapid.Just([]byte(nil)), rapid.SliceOfN(rapid.Byte(), 1, 300))

var labels = rapid.Custom(func(t *rapid.T) Label {
	targets := rapid.Custom(func(t *rapid.T) Target {
		number := rapid.Uint64().Draw(t, "number")
		return Target{store.QueueID(rapid.Uint64().Draw(t, "queue")), text.Draw(t, "name"), number, rapid.Uint64Max(number).Draw(t, "floor")}
	})
	return Label{
		Stream: store.StreamID(rapid.Uint64().Draw(t, "stream")), Insistent: rapid.Bool().Draw(t, "insistent"),
		Vhost: text.Draw(t, "vhost"), BCC: text.Draw(t, "bcc"), Targets: append([]Target{}, rapid.SliceOfN(targets, 0, 4).Draw(t, "targets")...),
	}
})

func TestALabelIsDecodedWithNoTraceOfTheLast(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		got, want := labels.Draw(t, "last"), labels.Draw(t, "label")
		if err := got.Decode(want.Append(nil)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestALabelThatIsCutWithinAFieldIsRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		label := labels.Draw(t, "label")
		encoded, whole := label.Append(nil), map[int]bool{}
		for ; len(label.Targets) > 0; whole[len(label.Append(nil))] = true {
			label.Targets = label.Targets[:len(label.Targets)-1]
		}
		for length := range encoded {
			if err := new(Label).Decode(encoded[:length]); (err == nil) != whole[length] {
				t.Fatalf("%d of %d bytes gave %v", length, len(encoded), err)
			}
		}
	})
}

func TestALabelHasALimitOfTargets(t *testing.T) {
	for _, count := range []int{MaxTargets, MaxTargets + 1} {
		label := Label{Targets: make([]Target, count)}
		if err := new(Label).Decode(label.Append(nil)); (err == nil) != (count <= MaxTargets) {
			t.Errorf("%d targets gave %v", count, err)
		}
	}
}

func TestAnyBytesAreALabelOrRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var label, again Label
		if label.Decode(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) != nil {
			return
		}
		if err := again.Decode(label.Append(nil)); err != nil || !reflect.DeepEqual(again, label) {
			t.Fatalf("%+v became %+v, %v", label, again, err)
		}
	})
}
