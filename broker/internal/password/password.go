// Package password makes and checks RabbitMQ's password hashes: a 4-byte salt,
// then the SHA-256 of the salt and the password.
package password

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
)

const saltBytes = 4

// Hash hashes a password with a fresh salt.
func Hash(password string) []byte {
	var salt [saltBytes]byte
	rand.Read(salt[:])
	return salted(salt, password)
}

// Matches reports whether hash was made from password. A blank password matches nothing.
func Matches(hash []byte, password string) bool {
	if password == "" || len(hash) < saltBytes {
		return false
	}
	return subtle.ConstantTimeCompare(hash, salted([saltBytes]byte(hash), password)) == 1
}

func salted(salt [saltBytes]byte, password string) []byte {
	sum := sha256.Sum256(append(salt[:], password...))
	return append(salt[:], sum[:]...)
}
