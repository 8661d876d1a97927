package server

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"strings"
)

func (c *connection) logInByCertificate() (string, error) {
	certificate := c.certificate()
	user := distinguishedName(certificate.RawSubject)
	if c.server.settings.CommonNameLogin {
		user = commonName(certificate.Subject)
	}
	if !c.server.engine.HasUser(user) {
		return user, errors.New("no user has the name in the certificate")
	}
	return user, nil
}

// certificate returns the client's, if it has been verified.
func (c *connection) certificate() *x509.Certificate {
	if secure, ok := c.socket.(*tls.Conn); ok {
		if chains := secure.ConnectionState().VerifiedChains; len(chains) > 0 {
			return chains[0][0]
		}
	}
	return nil
}

var commonNameType = asn1.ObjectIdentifier{2, 5, 4, 3}

// commonName joins several with commas. pkix.Name keeps only the last, which may be another user's.
func commonName(subject pkix.Name) string {
	var names []string
	for _, attribute := range subject.Names {
		if attribute.Type.Equal(commonNameType) {
			names = append(names, fmt.Sprint(attribute.Value))
		}
	}
	return strings.Join(names, ",")
}

// attributeNames are those that RabbitMQ writes by name and Go by number.
var attributeNames = map[string]string{
	"0.9.2342.19200300.100.1.25": "DC", "0.9.2342.19200300.100.1.1": "UID", "1.2.840.113549.1.9.1": "EMAILADDRESS",
	"2.5.4.4": "SN", "2.5.4.42": "GIVENNAME", "2.5.4.12": "TITLE", "2.5.4.43": "INITIALS", "2.5.4.46": "DNQUALIFIER", "2.5.4.65": "PSEUDONYM",
}

// distinguishedName writes a name as RFC 4514 does. It keeps the certificate's
// own order, which pkix.Name does not.
func distinguishedName(raw []byte) string {
	var sequence pkix.RDNSequence
	if _, err := asn1.Unmarshal(raw, &sequence); err != nil {
		return ""
	}
	var relatives []string
	for _, relative := range slices.Backward(sequence) {
		var attributes []string
		for _, attribute := range relative {
			name, renamed := attributeNames[attribute.Type.String()]
			if renamed { // have its value escaped as a common name's would be
				attribute.Type = commonNameType
			}
			text := pkix.RDNSequence{{attribute}}.String()
			if renamed {
				text = name + strings.TrimPrefix(text, "CN")
			}
			attributes = append(attributes, text)
		}
		relatives = append(relatives, strings.Join(attributes, "+"))
	}
	return strings.Join(relatives, ",")
}
