package broker_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func saying(body string) amqp.Publishing { return amqp.Publishing{Body: []byte(body)} }

func numbered(i int) amqp.Publishing { return amqp.Publishing{Body: []byte(strconv.Itoa(i))} }

func number(d amqp.Delivery) int { return must(strconv.Atoi(string(d.Body))) }

// labelled is a message whose whole body shows its number.
func labelled(i, bodyBytes int) amqp.Publishing {
	word := fmt.Appendf(nil, "<%07d>", i)
	return amqp.Publishing{Body: bytes.Repeat(word, bodyBytes/len(word))}
}

func isLabelled(t testing.TB, d amqp.Delivery, i, bodyBytes int) {
	t.Helper()
	if !bytes.Equal(d.Body, labelled(i, bodyBytes).Body) {
		t.Fatalf("got %d bytes that start with %.9q, want message %d", len(d.Body), d.Body, i)
	}
}

func randomBody(size int) []byte {
	body := make([]byte, size)
	must(rand.NewChaCha8([32]byte{byte(size)}).Read(body))
	return body
}

const anHour = 3_600_000
