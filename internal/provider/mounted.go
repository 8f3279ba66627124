package provider

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"unicode"
)

const (
	maxKeyBytes = 16 << 10
	maxCABytes  = 1 << 20
)

// Mounted is one key of a Secret or a ConfigMap, mounted as a file.
type Mounted struct {
	// Field is the Agent's field that refers to it.
	Field  string `json:"field"`
	Kind   string `json:"kind"`
	Object string `json:"object"`
	Key    string `json:"key"`
}

// Path is the file's place in the folder of keys.
func (m *Mounted) Path() string {
	return strings.ToLower(m.Kind) + "/" + m.Object + "/" + m.Key
}

// MountError says that a mounted key cannot be used. It never holds the key.
type MountError struct {
	// Missing is true for an absent or blank key, and false for a malformed one.
	Missing bool
	Message string
}

func (e *MountError) Error() string { return e.Message }

func (m *Mounted) problem(missing bool, what, fix string) error {
	return &MountError{missing, fmt.Sprintf("%s: key %q of %s %q %s; %s", m.Field, m.Key, m.Kind, m.Object, what, fix)}
}

// read returns the file without the white space and byte order mark that editors and echo add.
func (m *Mounted) read(keys fs.FS, limit int) (string, error) {
	file, err := keys.Open(m.Path())
	if errors.Is(err, fs.ErrNotExist) {
		return "", m.problem(true, "is missing", "create it in the session's namespace")
	} else if err != nil {
		return "", m.problem(false, "cannot be read", err.Error())
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return "", m.problem(false, "cannot be read", err.Error())
	}
	if len(data) > limit {
		return "", m.problem(false, fmt.Sprintf("is larger than %d KiB", limit>>10), "check that it holds the right file")
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if len(data) == 0 {
		return "", m.problem(true, "is blank", "give it a value")
	}
	return string(data), nil
}

// credentials is what a call needs from the mounted keys, read anew for each call.
type credentials struct {
	key    string
	header http.Header
	route  route
	// secrets are the strings that must not be shown.
	secrets []string
}

// route is what decides whether a connection can be reused.
type route struct{ ca, proxy string }

func (c *credentials) secret(keys fs.FS, m *Mounted) (string, error) {
	value, err := m.read(keys, maxKeyBytes)
	if err != nil {
		return "", err
	}
	if strings.ContainsFunc(value, unicode.IsControl) {
		return "", m.problem(false, "has a line break or a control character inside it", "save it as one line of UTF-8 text")
	}
	c.secrets = append(c.secrets, value)
	// A server may echo the token of "Bearer TOKEN", or the password of "USER:PASSWORD", by itself.
	if at := strings.IndexAny(value, " :"); at >= 0 && at+1 < len(value) {
		c.secrets = append(c.secrets, value[at+1:])
	}
	return value, nil
}

func (config *Config) credentials(keys fs.FS) (*credentials, error) {
	c := &credentials{header: http.Header{}, route: route{proxy: config.ProxyURL}}
	var err error
	if config.Key != nil {
		if c.key, err = c.secret(keys, config.Key); err != nil {
			return nil, err
		}
	}
	for _, header := range config.Headers {
		value := header.Value
		if header.Secret != nil {
			if value, err = c.secret(keys, header.Secret); err != nil {
				return nil, err
			}
		}
		c.header.Set(header.Name, value)
	}
	if config.CA != nil {
		if c.route.ca, err = config.CA.read(keys, maxCABytes); err != nil {
			return nil, err
		}
		if !x509.NewCertPool().AppendCertsFromPEM([]byte(c.route.ca)) {
			return nil, config.CA.problem(false, "holds no PEM certificate", "it must have a -----BEGIN CERTIFICATE----- block")
		}
	}
	if config.ProxyLogin != nil {
		if c.route.proxy, err = c.proxyWithLogin(keys, config); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *credentials) proxyWithLogin(keys fs.FS, config *Config) (string, error) {
	login, err := c.secret(keys, config.ProxyLogin)
	if err != nil {
		return "", err
	}
	user, password, ok := strings.Cut(login, ":")
	if !ok {
		return "", config.ProxyLogin.problem(false, "has no colon", "write it as USER:PASSWORD")
	}
	proxy, err := url.Parse(config.ProxyURL)
	if err != nil {
		return "", fmt.Errorf("parsing the proxy's URL: %w", err)
	}
	proxy.User = url.UserPassword(user, password)
	return proxy.String(), nil
}

// Check returns a *MountError if a key that the provider needs cannot be used.
func (config *Config) Check(keys fs.FS) error {
	_, err := config.credentials(keys)
	return err
}

// Mounts lists the keys that the provider needs.
func (config *Config) Mounts() []*Mounted {
	var mounts []*Mounted
	add := func(m *Mounted) {
		if m != nil {
			mounts = append(mounts, m)
		}
	}
	add(config.Key)
	add(config.CA)
	add(config.ProxyLogin)
	for _, header := range config.Headers {
		add(header.Secret)
	}
	return mounts
}
