package wire

import (
	"bufio"
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/warrenmq/warren/replicate/internal/block"
	"github.com/warrenmq/warren/replicate/internal/protocol"
)

func randomMessage(random *rand.Rand) protocol.Message {
	m := protocol.Message{
		Kind:  protocol.Claim + protocol.Kind(random.IntN(int(protocol.Answer))),
		Epoch: random.Uint64(), Position: random.Uint64(), Commit: random.Uint64(), Round: random.Uint64(),
		Afresh: random.IntN(2) == 0, CRC: random.Uint32(), Bad: random.Uint64(),
		Log: protocol.Outline{Base: block.Base{First: random.Uint64(), Anchor: random.Uint64()}, AnchorEpoch: random.Uint64()},
	}
	for range random.IntN(6) {
		m.Log.Add(max(1, m.Log.LastEpoch()+random.Uint64N(2)))
	}
	for range random.IntN(3) {
		m.Blocks = append(m.Blocks, block.New(block.Header{Number: random.Uint64()}, make([]byte, random.IntN(200))))
	}
	return m
}

func encode(t *testing.T, messages ...protocol.Message) []byte {
	t.Helper()
	var stream bytes.Buffer
	w := bufio.NewWriterSize(&stream, 128)
	for _, m := range messages {
		if err := Write(w, m); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	return stream.Bytes()
}

func decode(data []byte) (protocol.Message, error) {
	return Read(bufio.NewReader(bytes.NewReader(data)))
}

func TestMessagesSurviveAStreamThatTrickles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	sent := make([]protocol.Message, 200)
	for i := range sent {
		sent[i] = randomMessage(random)
	}
	r := bufio.NewReaderSize(iotest.OneByteReader(bytes.NewReader(encode(t, sent...))), 128)
	for _, want := range sent {
		if got, err := Read(r); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v, want %+v", got, err, want)
		}
	}
}

func TestMessageThatIsCutShortIsRefused(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	for range 10 {
		data := encode(t, randomMessage(random))
		for length := range data {
			if _, err := decode(data[:length]); err == nil {
				t.Fatalf("%d bytes of %x pass", length, data)
			}
		}
	}
}

func TestMalformedMessagesAreRefused(t *testing.T) {
	empty := block.New(block.Header{}, nil)
	full := block.New(block.Header{}, make([]byte, block.MaxPayloadBytes))
	changed := slices.Clone(empty)
	changed[20]++
	for want, m := range map[string]protocol.Message{
		"kind 0":      {},
		"kind 10":     {Kind: protocol.Answer + 1},
		"history":     {Kind: protocol.Promise, Log: protocol.Outline{History: block.History{End: 1}}},
		"checksum":    {Kind: protocol.Append, Blocks: []block.Block{changed}},
		"4097 blocks": {Kind: protocol.Append, Blocks: slices.Repeat([]block.Block{empty}, protocol.MaxBatchBlocks+1)},
		"more than":   {Kind: protocol.Append, Blocks: slices.Repeat([]block.Block{full}, maxMessageBytes/len(full)+1)},
	} {
		if _, err := decode(encode(t, m)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
