// Package authority makes and reads the CA by which runners know the manager.
package authority

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"time"
)

const (
	lifetime    = 365 * 24 * time.Hour
	renewBefore = lifetime / 3
	// skew is how far behind the manager's a node's clock may be.
	skew = 24 * time.Hour
)

// Files is an authority in PEM. The CA's key signs the manager's certificate and is then thrown away.
type Files struct{ CA, Certificate, Key []byte }

// Authority is the CA that runners trust, and the manager's certificate from it.
type Authority struct {
	CA     string
	Client tls.Certificate
}

// Generate makes a new authority.
func Generate(now time.Time) (Files, error) {
	caPublic, caKey, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return Files{}, err
	}
	public, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return Files{}, err
	}
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "parley-link-ca"}, NotBefore: now.Add(-skew), NotAfter: now.Add(lifetime),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	caDER, err := x509.CreateCertificate(rand.Reader, ca, ca, caPublic, caKey)
	if err != nil {
		return Files{}, err
	}
	clientDER, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "parley-manager"}, NotBefore: ca.NotBefore, NotAfter: ca.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ca, public, caKey)
	if err != nil {
		return Files{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	return Files{encode("CERTIFICATE", caDER), encode("CERTIFICATE", clientDER), encode("PRIVATE KEY", keyDER)}, err
}

// Parse reads an authority, and checks that a runner would accept it.
func Parse(files Files, now time.Time) (*Authority, error) {
	client, err := tls.X509KeyPair(files.Certificate, files.Key)
	if err != nil {
		return nil, fmt.Errorf("reading the manager's certificate: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(files.CA)
	options := x509.VerifyOptions{Roots: roots, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	if _, err := client.Leaf.Verify(options); err != nil {
		return nil, fmt.Errorf("checking the manager's certificate: %w", err)
	}
	return &Authority{CA: string(files.CA), Client: client}, nil
}

// RenewAt is when the authority should be replaced.
func (a *Authority) RenewAt() time.Time { return a.Client.Leaf.NotAfter.Add(-renewBefore) }
