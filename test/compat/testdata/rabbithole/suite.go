// Package rabbithole pins what rabbit-hole's own suite needs, which Warren's module does not.
package rabbithole

import (
	_ "github.com/michaelklishin/rabbit-hole/v3"
	_ "github.com/onsi/ginkgo/v2"
	_ "github.com/onsi/gomega"
	_ "github.com/rabbitmq/amqp091-go"
)
