package password

import (
	"encoding/base64"
	"testing"
)

func TestMatches(t *testing.T) {
	fromRabbitMQ, err := base64.StdEncoding.DecodeString("kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		hash     []byte
		password string
		want     bool
	}{
		{fromRabbitMQ, "test12", true},
		{fromRabbitMQ, "test13", false},
		{Hash("sécret"), "sécret", true},
		{Hash(""), "", false},
		{nil, "anything", false},
	} {
		if got := Matches(SHA256, c.hash, c.password); got != c.want {
			t.Errorf("Matches(SHA256, %x, %q) = %v", c.hash, c.password, got)
		}
	}
}
