package beetle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Queue is a durable queue that every server has.
type Queue struct {
	Name string
	// Bindings default to one whose exchange and key are the queue's name.
	Bindings []Binding
	// Arguments are those of queue.declare, such as x-max-priority.
	Arguments amqp.Table
	// Store takes the place of Config.Store for this queue. All its subscribers must use the same one.
	Store string
}

// Binding routes to a queue from a durable topic exchange. Both fields default to the queue's name.
type Binding struct {
	Exchange, Key string
}

func resolveQueues(given []Queue, store string) ([]Queue, error) {
	queues, named := slices.Clone(given), make(map[string]bool)
	for i := range queues {
		q := &queues[i]
		if q.Name == "" || named[q.Name] {
			return nil, fmt.Errorf("Config.Queues[%d] is named %q: give each queue a name of its own", i, q.Name)
		}
		named[q.Name] = true
		q.Store, q.Arguments, q.Bindings = cmp.Or(q.Store, store), maps.Clone(q.Arguments), slices.Clone(q.Bindings)
		if len(q.Bindings) == 0 {
			q.Bindings = []Binding{{}}
		}
		err := cmp.Or(checkName("its name", q.Name), checkTable("its arguments", q.Arguments))
		for j, b := range q.Bindings {
			q.Bindings[j] = Binding{Exchange: cmp.Or(b.Exchange, q.Name), Key: cmp.Or(b.Key, q.Name)}
			err = cmp.Or(err, checkName("an exchange", b.Exchange), checkName("a key", b.Key))
		}
		if err != nil {
			return nil, fmt.Errorf("Config.Queues[%d]: %w", i, err)
		}
	}
	return queues, nil
}

func declareExchange(channel *amqp.Channel, name string) error {
	if err := channel.ExchangeDeclare(name, amqp.ExchangeTopic, true, false, false, false, nil); err != nil {
		return fmt.Errorf("declare exchange %q: %w", name, err)
	}
	return nil
}

func declareQueues(channel *amqp.Channel, queues ...Queue) error {
	for _, q := range queues {
		if _, err := channel.QueueDeclare(q.Name, true, false, false, false, q.Arguments); err != nil {
			return fmt.Errorf("declare queue %q: %w", q.Name, err)
		}
		for _, b := range q.Bindings {
			if err := declareExchange(channel, b.Exchange); err != nil {
				return err
			}
			if err := channel.QueueBind(q.Name, b.Key, b.Exchange, false, nil); err != nil {
				return fmt.Errorf("bind queue %q to %q: %w", q.Name, b.Exchange, err)
			}
		}
	}
	return nil
}
