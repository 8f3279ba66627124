// Package authority generates and parses the CA with which runners and the API server authenticate the manager.
package authority

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	"parley.dev/parley/internal/latest"
)

const (
	lifetime    = 365 * 24 * time.Hour
	renewBefore = lifetime / 3
	// skew is how far behind the manager's a node's clock may be.
	skew = 24 * time.Hour
)

// Files is an authority in PEM. The CA's key signs two certificates and is then thrown away: the one
// that the manager shows to runners, and the one that it serves the live API and the metrics with.
type Files struct{ CA, Certificate, Key, ServingCertificate, ServingKey []byte }

// Authority is the CA that runners and the API server trust, and the manager's certificates from it.
type Authority struct {
	CA              string
	Client, Serving tls.Certificate
	// DigestSecret is what each user's digest key is derived from. It is kept when the CA is replaced.
	DigestSecret []byte
}

// Generate makes a new authority, which serves under these names.
func Generate(now time.Time, names ...string) (files Files, err error) {
	key, err := newKey()
	if err != nil {
		return Files{}, err
	}
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "parley-link-ca"}, NotBefore: now.Add(-skew), NotAfter: now.Add(lifetime),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)
	if err != nil {
		return Files{}, err
	}
	files.CA = encode("CERTIFICATE", der)
	if files.Certificate, files.Key, err = issue(ca, key, x509.ExtKeyUsageClientAuth, nil); err != nil {
		return Files{}, err
	}
	files.ServingCertificate, files.ServingKey, err = issue(ca, key, x509.ExtKeyUsageServerAuth, names)
	return files, err
}

func issue(ca *x509.Certificate, caKey *ecdsa.PrivateKey, usage x509.ExtKeyUsage, names []string) (certificate, key []byte, err error) {
	private, err := newKey()
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "parley-manager"}, DNSNames: names, NotBefore: ca.NotBefore, NotAfter: ca.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{usage},
	}, ca, private.Public(), caKey)
	if err != nil {
		return nil, nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	return encode("CERTIFICATE", der), encode("PRIVATE KEY", keyDER), err
}

func newKey() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// Parse reads an authority, and checks that its certificates would be accepted.
func Parse(files Files, now time.Time) (a *Authority, err error) {
	a = &Authority{CA: string(files.CA)}
	if a.Client, err = verified(files.CA, files.Certificate, files.Key, x509.ExtKeyUsageClientAuth, now); err != nil {
		return nil, err
	}
	if a.Serving, err = verified(files.CA, files.ServingCertificate, files.ServingKey, x509.ExtKeyUsageServerAuth, now); err != nil {
		return nil, err
	}
	return a, nil
}

func verified(ca, certificate, key []byte, usage x509.ExtKeyUsage, now time.Time) (tls.Certificate, error) {
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return pair, fmt.Errorf("reading the manager's certificate: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{usage}}); err != nil {
		return pair, fmt.Errorf("checking the manager's certificate: %w", err)
	}
	return pair, nil
}

// RenewAt is when the authority should be replaced.
func (a *Authority) RenewAt() time.Time { return a.Client.Leaf.NotAfter.Add(-renewBefore) }

// ServingCertificate returns a tls.Config's GetCertificate, which follows the rotations of the CA.
func ServingCertificate(rotating *latest.Value[*Authority]) func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if current, _ := rotating.Get(); current != nil {
			return &current.Serving, nil
		}
		return nil, errors.New("the manager has no certificate yet")
	}
}
