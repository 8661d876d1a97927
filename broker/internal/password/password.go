// Package password makes and checks RabbitMQ's password hashes: a 4-byte salt,
// then a digest of the salt and the password.
package password

import (
	"cmp"
	"crypto/md5" //nolint:gosec // users imported from RabbitMQ before 3.6 have such hashes
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"fmt"
	"hash"
)

// The algorithms, by RabbitMQ's names. The empty name means SHA256.
const (
	SHA256 = "rabbit_password_hashing_sha256"
	SHA512 = "rabbit_password_hashing_sha512"
	MD5    = "rabbit_password_hashing_md5"
)

const saltBytes = 4

var digests = map[string]func() hash.Hash{SHA256: sha256.New, SHA512: sha512.New, MD5: md5.New}

// Hash hashes a password with SHA256 and a fresh salt.
func Hash(password string) []byte {
	var salt [saltBytes]byte
	rand.Read(salt[:])
	return salted(sha256.New(), salt, password)
}

// Check says why a hash cannot have come from an algorithm. The empty hash, of
// a user without a password, passes.
func Check(algorithm string, hashed []byte) error {
	digest := digests[cmp.Or(algorithm, SHA256)]
	if digest == nil {
		return fmt.Errorf("unknown hashing algorithm %q: use %s, %s or %s", algorithm, SHA256, SHA512, MD5)
	}
	if want := saltBytes + digest().Size(); len(hashed) != 0 && len(hashed) != want {
		return fmt.Errorf("the password hash has %d bytes, but %s gives %d: name the algorithm that made it", len(hashed), cmp.Or(algorithm, SHA256), want)
	}
	return nil
}

// Matches reports whether hashed was made from password. A blank password matches nothing.
func Matches(algorithm string, hashed []byte, password string) bool {
	digest := digests[cmp.Or(algorithm, SHA256)]
	if digest == nil || password == "" || len(hashed) < saltBytes {
		return false
	}
	return subtle.ConstantTimeCompare(hashed, salted(digest(), [saltBytes]byte(hashed), password)) == 1
}

func salted(digest hash.Hash, salt [saltBytes]byte, password string) []byte {
	digest.Write(append(salt[:], password...))
	return digest.Sum(salt[:])
}
