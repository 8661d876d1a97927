package block_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warrenmq/warren/replicate/internal/block"
)

func TestBlockSurvivesParsingAndNoChangeToItDoes(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	for range 50 {
		header := block.Header{Previous: random.Uint32(), Number: random.Uint64(), Epoch: random.Uint64(), Commit: random.Uint64()}
		payload := make([]byte, random.IntN(40))
		_, _ = source.Read(payload)
		made := block.New(header, payload)

		b, err := block.Parse(append(slices.Clone(made), "what follows"...))
		if err != nil {
			t.Fatal(err)
		}
		got := block.Header{Previous: b.Previous(), Number: b.Number(), Epoch: b.Epoch(), Commit: b.Commit()}
		if got != header || !bytes.Equal(b.Payload(), payload) {
			t.Fatalf("got %+v %x, want %+v %x", got, b.Payload(), header, payload)
		}
		for i := range made {
			if _, err := block.Parse(made[:i]); err == nil {
				t.Fatalf("the first %d bytes of %x pass", i, made)
			}
			changed := slices.Clone(made)
			changed[i] ^= 1 << random.IntN(8)
			if _, err := block.Parse(changed); err == nil {
				t.Fatalf("%x passes with byte %d changed", made, i)
			}
		}
	}
}

func TestSizeLimit(t *testing.T) {
	largest := block.New(block.Header{}, make([]byte, block.MaxPayloadBytes))
	if size, err := block.Size(largest); size != block.MaxBytes || err != nil {
		t.Errorf("the largest block has size %d: %v", size, err)
	}
	largest[8]++
	if _, err := block.Size(largest); err == nil {
		t.Error("a larger one passes")
	}
}
