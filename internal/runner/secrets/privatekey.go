package secrets

import (
	"io/fs"

	"github.com/golang-jwt/jwt/v5"

	"parley.dev/parley/internal/protocol/link"
)

// RSAKey reads a private key, as PEM. One that cannot be used is a *KeyError.
func RSAKey(keys fs.FS, m *link.Mounted) ([]byte, error) {
	text, err := read(m, keys, maxKeyBytes)
	if err != nil {
		return nil, err
	}
	if _, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(text)); err != nil {
		return nil, problemWith(m, false, "is not an RSA private key in PEM", "give it the whole .pem file")
	}
	return []byte(text), nil
}
