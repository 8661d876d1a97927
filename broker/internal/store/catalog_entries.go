package store

import (
	"maps"
	"slices"
)

// AppendVhost adds an entry that makes a virtual host, or describes it anew.
func AppendVhost(buf []byte, v Vhost) []byte {
	b := beginWith(buf, kindVhost, v.Name, v.Description, v.DefaultQueueType)
	b.texts(v.Tags)
	return b.end(0)
}

func (s *scanner) vhost() Vhost { return Vhost{s.text(), s.text(), s.text(), s.texts()} }

// AppendDeleteVhost adds an entry that removes a virtual host and all that is in it.
func AppendDeleteVhost(buf []byte, name string) []byte {
	return beginWith(buf, kindDeleteVhost, name).end(0)
}

// AppendUser adds an entry that makes or replaces a user.
func AppendUser(buf []byte, u User) []byte {
	b := beginWith(buf, kindUser, u.Name, string(u.PasswordHash), u.HashingAlgorithm)
	b.texts(u.Tags)
	return b.end(0)
}

func (s *scanner) user() User {
	return User{s.text(), append([]byte(nil), s.bytes()...), s.text(), s.texts()}
}

// AppendDeleteUser adds an entry that removes a user and their permissions of both kinds.
func AppendDeleteUser(buf []byte, name string) []byte {
	return beginWith(buf, kindDeleteUser, name).end(0)
}

// AppendPermission adds an entry that makes or replaces a permission.
func AppendPermission(buf []byte, g Grantee, p Permission) []byte {
	return beginWith(buf, kindPermission, g.Vhost, g.User, p.Configure, p.Write, p.Read).end(0)
}

func (s *scanner) grantee() Grantee       { return Grantee{s.text(), s.text()} }
func (s *scanner) permission() Permission { return Permission{s.text(), s.text(), s.text()} }

// AppendDeletePermission adds an entry that removes a permission.
func AppendDeletePermission(buf []byte, g Grantee) []byte {
	return beginWith(buf, kindDeletePermission, g.Vhost, g.User).end(0)
}

// AppendTopicPermissions adds an entry that replaces all of a grantee's topic permissions.
func AppendTopicPermissions(buf []byte, g Grantee, byExchange map[string]TopicPermission) []byte {
	b := beginWith(buf, kindTopicPermissions, g.Vhost, g.User)
	for _, exchange := range slices.Sorted(maps.Keys(byExchange)) {
		b.text(exchange)
		b.text(byExchange[exchange].Write)
		b.text(byExchange[exchange].Read)
	}
	return b.end(0)
}

func (s *scanner) topicPermissions() map[string]TopicPermission {
	byExchange := map[string]TopicPermission{}
	for s.more() {
		exchange := s.text()
		byExchange[exchange] = TopicPermission{s.text(), s.text()}
	}
	return byExchange
}

// AppendPolicy adds an entry that makes or replaces a policy.
func AppendPolicy(buf []byte, p Policy) []byte {
	b := beginWith(buf, kindPolicy, p.Vhost, p.Name)
	b.flag(p.Operator)
	b.text(p.Pattern)
	b.text(p.ApplyTo)
	b.number(uint64(p.Priority))
	b.text(string(p.Definition))
	return b.end(0)
}

func (s *scanner) policyName() PolicyName { return PolicyName{s.text(), s.text(), s.flag()} }

func (s *scanner) policy() Policy {
	return Policy{s.policyName(), s.text(), s.text(), int64(s.number()), Arguments(s.text())}
}

// AppendDeletePolicy adds an entry that removes a policy.
func AppendDeletePolicy(buf []byte, p PolicyName) []byte {
	b := beginWith(buf, kindDeletePolicy, p.Vhost, p.Name)
	b.flag(p.Operator)
	return b.end(0)
}
