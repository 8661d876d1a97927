package engine

import (
	"strings"

	"github.com/warrenmq/warren/broker/internal/wire"
)

var lineBreaks = strings.NewReplacer("\r", "", "\n", "")

// tidyNames takes line breaks out of the names in a definition, as RabbitMQ
// does. It must come before the check of permissions, which goes by those names.
func tidyNames(method wire.Method) {
	tidy := func(names ...*string) {
		for _, name := range names {
			*name = lineBreaks.Replace(*name)
		}
	}
	switch m := method.(type) {
	case *wire.QueueDeclare:
		tidy(&m.Queue)
	case *wire.QueueDelete:
		tidy(&m.Queue)
	case *wire.QueueBind:
		tidy(&m.Queue, &m.Exchange)
	case *wire.QueueUnbind:
		tidy(&m.Queue, &m.Exchange)
	case *wire.ExchangeDeclare:
		tidy(&m.Exchange)
	case *wire.ExchangeDelete:
		tidy(&m.Exchange)
	case *wire.ExchangeBind:
		tidy(&m.Source, &m.Destination)
	case *wire.ExchangeUnbind:
		tidy(&m.Source, &m.Destination)
	}
}
