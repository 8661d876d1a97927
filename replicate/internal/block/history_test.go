package block_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warrenmq/warren/replicate/internal/block"
)

// modelled is a History beside the plain list of each block's epoch.
type modelled struct {
	block.History
	epochs []uint64
}

func (m modelled) fork(random *rand.Rand) modelled {
	end := random.IntN(len(m.epochs) + 1)
	fork := modelled{History: m.Clone(), epochs: slices.Clone(m.epochs[:end])}
	fork.Cut(uint64(end))
	for range random.IntN(8) {
		epoch := max(1, fork.LastEpoch()+random.Uint64N(5)/2)
		fork.Add(epoch)
		fork.epochs = append(fork.epochs, epoch)
	}
	return fork
}

func (m modelled) rank() []uint64 {
	return []uint64{slices.Max(append([]uint64{0}, m.epochs...)), uint64(len(m.epochs))}
}

func TestHistoryAgreesWithAListOfEpochs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var a modelled
	for range 2000 {
		b := a.fork(random)
		for number, want := range slices.Concat([]uint64{0}, a.epochs, []uint64{0}) {
			if got := a.EpochOf(uint64(number)); got != want {
				t.Fatalf("%v: block %d has epoch %d", a, number, got)
			}
		}
		var common uint64
		for common < min(a.End, b.End) && a.epochs[common] == b.epochs[common] {
			common++
		}
		if !b.Valid() || a.Common(b.History) != common || b.Common(a.History) != common {
			t.Fatalf("%v and %v: valid %t, %d in common", a, b, b.Valid(), a.Common(b.History))
		}
		if got := a.Outranks(b.History); got != (slices.Compare(a.rank(), b.rank()) > 0) {
			t.Fatalf("%v outranks %v: %t", a, b, got)
		}
		a = b
	}
}

func TestInvalidHistories(t *testing.T) {
	for _, h := range []block.History{
		{End: 1},
		{Runs: []block.Run{{Epoch: 0, First: 1}}, End: 1},
		{Runs: []block.Run{{Epoch: 1, First: 2}}, End: 2},
		{Runs: []block.Run{{Epoch: 1, First: 1}, {Epoch: 2, First: 3}}, End: 2},
		{Runs: []block.Run{{Epoch: 2, First: 1}, {Epoch: 2, First: 2}}, End: 2},
		{Runs: []block.Run{{Epoch: 1, First: 1}, {Epoch: 2, First: 1}}, End: 2},
	} {
		if h.Valid() {
			t.Errorf("%v passes", h)
		}
	}
}
