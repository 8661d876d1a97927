package store

import (
	"strconv"
	"testing"
)

// BenchmarkDeleteExchange should not grow with the number of queues.
func BenchmarkDeleteExchange(b *testing.B) {
	for _, queues := range []QueueID{100, 100_000} {
		b.Run(strconv.Itoa(int(queues)), func(b *testing.B) {
			var definitions []byte
			for id := range queues {
				definitions = AppendBind(AppendQueue(definitions, QueueDefinition{ID: id}), id, Binding{Exchange: "kept"})
			}
			s, churn := New(nil, 0), AppendDeleteExchange(AppendBind(nil, 0, Binding{Exchange: "gone"}), ExchangeName{Name: "gone"})
			err := s.Apply(definitions)
			for b.Loop() {
				err = s.Apply(churn)
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
