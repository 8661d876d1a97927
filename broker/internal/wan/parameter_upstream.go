package wan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
)

// upstream is the value of an upstream parameter, with any overrides from its set.
type upstream struct {
	commonSettings
	from         addresses
	trustsUserID bool

	exchange               name
	maxHops                uint8
	expiresMs, ttlMs       *uint64
	queueType, cleanupMode string

	queue, consumerTag name
}

func (u *upstream) keys() keys {
	return u.addKeys(keys{
		"uri": &u.from, "trust-user-id": &u.trustsUserID, "exchange": &u.exchange, "max-hops": &u.maxHops,
		"expires": &u.expiresMs, "message-ttl": &u.ttlMs, "queue-type": oneOf(&u.queueType, "classic", "quorum"),
		"resource-cleanup-mode": oneOf(&u.cleanupMode, "default", "never"), "queue": &u.queue, "consumer-tag": &u.consumerTag,
		"ha-policy": nil, "bind-nowait": nil, "channel-use-mode": nil,
	})
}

func parseUpstream(p Parameter, overrides object) (*upstream, error) {
	fields, err := objectIn([]byte(p.Value))
	if err != nil {
		return nil, err
	}
	pausedItself := string(fields["paused"]) == "true"
	maps.Copy(fields, overrides)
	u := &upstream{}
	if err := cmp.Or(u.keys().read(fields), u.check()); err != nil {
		return nil, err
	} else if len(u.from) == 0 {
		return nil, errors.New("an upstream needs a uri")
	}
	u.from, u.maxHops, u.paused = u.from.within(p.Vhost), max(u.maxHops, 1), u.paused || pausedItself
	return u, nil
}

// member is an upstream in a set.
type member struct {
	upstream  string
	overrides object
}

// everyUpstream is the set that always exists.
const everyUpstream = "all"

func parseSet(value string) (members []member, _ error) {
	var entries []object
	if json.Unmarshal([]byte(value), &entries) != nil || entries == nil {
		return nil, errors.New(`the value must be a list such as [{"upstream": "east"}]`)
	}
	for i, fields := range entries {
		var m member
		var scratch upstream
		known := scratch.keys()
		known["upstream"] = &m.upstream
		err := cmp.Or(known.read(fields), scratch.check())
		switch {
		case err != nil:
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		case m.upstream == "":
			return nil, fmt.Errorf("entry %d names no upstream", i+1)
		case fields["uri"] != nil:
			return nil, unsupported("a set cannot change an upstream's uri; make another upstream")
		}
		delete(fields, "upstream")
		members = append(members, member{m.upstream, fields})
	}
	return members, nil
}
