package broker_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"time"
)

func selfSigned(subject pkix.RDNSequence) tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	template := &x509.Certificate{RawSubject: must(asn1.Marshal(subject)), NotAfter: time.Now().Add(time.Hour), DNSNames: []string{"warren"}}
	der := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: must(x509.ParseCertificate(der))}
}
