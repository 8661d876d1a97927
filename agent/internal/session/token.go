// Package session makes and checks the web page's logins. It reads no clock.
//
// A token is signed with a key that every node has, over its user's password hash
// too. So nothing is stored for a session until it is ended early, by a logout.
package session

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
	"time"

	"github.com/warrenmq/warren/broker/admin"
)

// Lifetime is RabbitMQ's.
const Lifetime = 8 * time.Hour

// Token is one login.
type Token struct {
	User string `json:"user"`
	// Began is in nanoseconds since 1970, and tells a user's sessions apart.
	Began int64 `json:"began"`
	// Signatures has one for each key, of which a node has two while the cookie is rotated.
	Signatures [][]byte `json:"signatures"`
}

// Issue starts a session.
func Issue(now time.Time, user admin.User, keys [][]byte) Token {
	token := Token{User: user.Name, Began: now.UnixNano()}
	for _, key := range keys {
		token.Signatures = append(token.Signatures, token.sign(key, user.Hash))
	}
	return token
}

func (t Token) sign(key, passwordHash []byte) []byte {
	mac := hmac.New(sha256.New, key)
	_ = json.NewEncoder(mac).Encode([]any{[]byte(t.User), t.Began, passwordHash}) // neither can fail
	return mac.Sum(nil)
}

// Proves reports whether the token was issued for the user, with the password that they have now.
func (t Token) Proves(user admin.User, keys [][]byte) bool {
	return user.Name == t.User && len(user.Hash) > 0 && slices.ContainsFunc(keys, func(key []byte) bool {
		want := t.sign(key, user.Hash)
		return slices.ContainsFunc(t.Signatures, func(got []byte) bool { return hmac.Equal(got, want) })
	})
}

// Expires is when the session ends by itself.
func (t Token) Expires() time.Time { return time.Unix(0, t.Began).Add(Lifetime) }

// Encode returns the value of a browser's cookie.
func (t Token) Encode() string {
	encoded, _ := json.Marshal(t) // which cannot fail
	return base64.RawURLEncoding.EncodeToString(encoded)
}

// Decode undoes Encode, and checks nothing.
func Decode(text string) (t Token, ok bool) {
	encoded, err := base64.RawURLEncoding.DecodeString(text)
	ok = err == nil && json.Unmarshal(encoded, &t) == nil
	return t, ok
}
