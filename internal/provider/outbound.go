package provider

import (
	"io/fs"
	"net/http"
)

// Outbound is what a request to a server other than a model's needs from the mounted keys. Read it
// anew for each use, so that a key can rotate.
type Outbound struct {
	Header http.Header
	// CA is the PEM text of a private CA, or empty. A transport can be reused while it stays the same.
	CA string
	// Secrets are the strings to give to Redact.
	Secrets []string
}

// ReadOutbound reads headers and a CA, which may be nil. A key that cannot be used is a *MountError.
func ReadOutbound(keys fs.FS, headers []Header, ca *Mounted) (*Outbound, error) {
	c, err := (&Config{Headers: headers, CA: ca}).credentials(keys)
	if err != nil {
		return nil, err
	}
	return &Outbound{Header: c.header, CA: c.route.ca, Secrets: c.secrets}, nil
}

// Secret reads a key of one line, and adds it to Secrets. One that cannot be used is a *MountError.
func (o *Outbound) Secret(keys fs.FS, m *Mounted) (string, error) {
	c := credentials{secrets: o.Secrets}
	value, err := c.secret(keys, m)
	o.Secrets = c.secrets
	return value, err
}

// Transport returns a new transport that also trusts the CA. Call its RoundTrip, or give it to a
// client that refuses redirects: a key must not follow one.
func (o *Outbound) Transport() (*http.Transport, error) { return newTransport(route{ca: o.CA}) }

// Redact hides the secrets in text, whole or in part.
func Redact(text string, secrets []string) string { return redact(text, secrets) }
