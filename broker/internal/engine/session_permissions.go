package engine

import (
	"cmp"
	"crypto/rand"
	"strings"

	"github.com/warrenmq/warren/broker/internal/access"
	"github.com/warrenmq/warren/broker/internal/policy"
	"github.com/warrenmq/warren/broker/internal/route"
	"github.com/warrenmq/warren/broker/internal/wire"
)

// defaultExchangeAlias is what permissions call the exchange that has no name.
var defaultExchangeAlias = []byte("amq.default")

// declaration is what was worked out for a declaration before the lock was taken.
type declaration struct {
	name     string // made up, if the client gave none
	policies policy.Matches
	ifNew    *wire.Exception // the refusal, unless what is declared exists already
}

// authorizeAndLock does all the matching of patterns that a method needs, which may
// be slow, and only then takes the lock. It returns the refusal, if there is one.
func (s *Session) authorizeAndLock(ch *channel, m wire.Method) *wire.Exception {
	e := s.engine
	if ch == nil || ch.closing.Load() || settles(m) || s.guest != nil {
		e.mu.Lock()
		return nil
	}
	ch.declaring = declaration{}
	if refusal := ch.authorize(m); refusal != nil || ch.declaring.name == "" {
		e.mu.Lock()
		return refusal
	}
	return ch.matchAndLock(m)
}

// matchAndLock finds the policies for what is being declared.
func (ch *channel) matchAndLock(m wire.Method) *wire.Exception {
	s, e := ch.session, ch.engine
	for {
		policies := s.vhost.policies.Load()
		var tooSlow error
		ch.declaring.policies, tooSlow = policies.Match(ch.declaring.name)
		e.mu.Lock()
		if tooSlow != nil { // better no queue than one that quietly lacks its policy
			return wire.Errorf(wire.PreconditionFailed, "%v", tooSlow)
		}
		if s.vhost.policies.Load() == policies {
			return ch.finishDeclaration(m)
		}
		e.mu.Unlock()
	}
}

func (ch *channel) finishDeclaration(declaration wire.Method) *wire.Exception {
	v := ch.session.vhost
	exists := v.exchanges[ch.declaring.name] != nil
	if m, isQueue := declaration.(*wire.QueueDeclare); isQueue {
		exists = v.queues[ch.declaring.name] != nil
		ch.engine.giveDefaultType(v, m)
	}
	if exists {
		return nil
	}
	return ch.declaring.ifNew
}

// authorize passes over what nobody may do, since RabbitMQ gives that as the reason first.
func (ch *channel) authorize(method wire.Method) *wire.Exception {
	s := ch.session
	switch m := method.(type) {
	case *wire.QueueDeclare:
		if injects(m) {
			return s.mayInject(m.Queue)
		}
		if m.Passive || strings.HasPrefix(m.Queue, reservedPrefix) {
			return nil
		}
		if ch.declaring.name = m.Queue; m.Queue == "" {
			ch.declaring.name = "amq.gen-" + rand.Text()
		}
		return ch.mayDeclare("queue", m.Arguments["x-dead-letter-exchange"])
	case *wire.ExchangeDeclare:
		if _, known := route.New[*destination](m.Type); m.Passive || !known || m.Exchange == "" {
			return nil
		}
		ch.declaring.name = m.Exchange
		return ch.mayDeclare("exchange", m.Arguments["alternate-exchange"])
	case *wire.QueueDelete:
		return ch.mayUseQueue(access.Configure, m.Queue)
	case *wire.ExchangeDelete:
		if m.Exchange != "" && !strings.HasPrefix(m.Exchange, reservedPrefix) {
			return s.may(access.Configure, "exchange", []byte(m.Exchange))
		}
	case *wire.QueueBind:
		return ch.mayBindQueue(m.Queue, m.Exchange, m.RoutingKey)
	case *wire.QueueUnbind:
		return ch.mayBindQueue(m.Queue, m.Exchange, m.RoutingKey)
	case *wire.ExchangeBind:
		return s.mayBindExchange(m.Destination, m.Source, m.RoutingKey)
	case *wire.ExchangeUnbind:
		return s.mayBindExchange(m.Destination, m.Source, m.RoutingKey)
	case *wire.QueuePurge:
		return ch.mayUseQueue(access.Read, m.Queue)
	case *wire.BasicGet:
		return ch.mayUseQueue(access.Read, m.Queue)
	case *wire.BasicConsume:
		if m.Queue != replyPseudoQueue {
			return ch.mayUseQueue(access.Read, m.Queue)
		}
	}
	return nil
}

func (ch *channel) authorizePublish() *wire.Exception {
	s, in := ch.session, &ch.incoming
	if refusal := s.may(access.Write, "exchange", in.exchange); refusal != nil {
		return refusal
	}
	return s.mayUseKey(access.Write, in.exchange, in.key)
}

// authorizeCopies keeps CC and BCC from being a way round a topic permission.
func (ch *channel) authorizeCopies() *wire.Exception {
	in := &ch.incoming
	for _, header := range [...][]byte{in.cc, in.bcc} {
		for element := range wire.Elements(header) {
			if key, ok := element.Text(); ok {
				if refusal := ch.session.mayUseKey(access.Write, in.exchange, key); refusal != nil {
					return refusal
				}
			}
		}
	}
	return nil
}

func (s *Session) mayImpersonate() bool { return s.status.rights.Load().Impersonator }

// mayDeclare also covers the exchange, if any, that messages are to be passed on to.
func (ch *channel) mayDeclare(kind string, passesOnTo any) *wire.Exception {
	s, name := ch.session, []byte(ch.declaring.name)
	if exchange, passesOn := passesOnTo.(string); passesOn {
		ch.declaring.ifNew = cmp.Or(s.may(access.Read, kind, name), s.may(access.Write, "exchange", []byte(exchange)))
	}
	return s.may(access.Configure, kind, name)
}

func (ch *channel) mayUseQueue(action access.Action, name string) *wire.Exception {
	if name = cmp.Or(name, ch.lastQueue); name == "" {
		return nil // there is no such queue, as the client is about to hear
	}
	return ch.session.may(action, "queue", []byte(name))
}

func (ch *channel) mayBindQueue(queue, exchange, key string) *wire.Exception {
	if queue == "" && ch.lastQueue == "" {
		return errNoLastQueue()
	}
	return cmp.Or(ch.mayUseQueue(access.Write, queue), ch.session.mayBindTo(exchange, ch.bindingKey(queue, key)))
}

func (s *Session) mayBindExchange(destination, source, key string) *wire.Exception {
	refusal := s.may(access.Write, "exchange", []byte(destination))
	if destination == "" {
		return cmp.Or(refusal, errDefaultExchange())
	}
	return cmp.Or(refusal, s.mayBindTo(source, key))
}

func (s *Session) mayBindTo(exchange, key string) *wire.Exception {
	if exchange == "" {
		return errDefaultExchange()
	}
	return cmp.Or(s.may(access.Read, "exchange", []byte(exchange)), s.mayUseKey(access.Read, []byte(exchange), []byte(key)))
}

func (s *Session) may(action access.Action, kind string, name []byte) *wire.Exception {
	if len(name) == 0 {
		name = defaultExchangeAlias
	}
	if s.allows(s.status.rights.Load().Names(action), name) {
		return nil
	}
	return s.errRefused(action, s.vhost.describe(kind, string(name)))
}

// mayUseKey checks a topic permission, which means nothing on an exchange of another type.
func (s *Session) mayUseKey(action access.Action, exchange, key []byte) *wire.Exception {
	if rule := s.status.rights.Load().Keys(action, exchange); rule == nil || s.allows(rule, key) {
		return nil
	}
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	if x := s.vhost.exchanges[string(exchange)]; x != nil && x.Type != "topic" {
		return nil
	}
	return s.errRefused(action, "topic '"+string(key)+"' in "+s.vhost.describe("exchange", string(exchange)))
}

func (s *Session) allows(rule *access.Rule, name []byte) bool {
	allowed, err := rule.Allows(name)
	if err != nil {
		s.engine.log.Warn("cannot check a permission, so it is refused", "user", s.client.User, "vhost", s.client.Vhost, "error", err)
	}
	return allowed
}

func (s *Session) errRefused(action access.Action, what string) *wire.Exception {
	return wire.Errorf(wire.AccessRefused, "%v access to %s refused for user '%s'", action, what, s.client.User)
}
