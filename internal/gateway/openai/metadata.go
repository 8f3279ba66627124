package openai

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/gateway/exchange"
)

// A conversation's metadata is JSON in an annotation. Others can read a private session's annotations, so there it is
// encrypted with its owner's key.
const (
	annotationMetadata          = "parley.dev/metadata"
	annotationEncryptedMetadata = "parley.dev/encrypted-metadata"
)

func metadataCipher(key exchange.DigestKey) (cipher.AEAD, error) {
	derived, err := hkdf.Key(sha256.New, key, nil, annotationEncryptedMetadata, sha256.Size)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// metadataAnnotations returns the annotations of a new conversation.
func (c *caller) metadataAnnotations(ctx context.Context, metadata map[string]string) (map[string]string, error) {
	text, _ := json.Marshal(metadata) // strings always have a JSON form
	if c.shared {
		return map[string]string{annotationMetadata: string(text)}, nil
	}
	key, err := c.keyForNew(ctx)
	if err != nil {
		return nil, err
	}
	aead, err := metadataCipher(key)
	if err != nil {
		return nil, err
	}
	return map[string]string{annotationEncryptedMetadata: base64.StdEncoding.EncodeToString(aead.Seal(nil, nil, text, nil))}, nil
}

// metadataOf is empty for a session that has none, or whose metadata was encrypted with another key.
func (c *caller) metadataOf(ctx context.Context, session *v1alpha1.AgentSession) (map[string]string, error) {
	text := []byte(session.Annotations[annotationMetadata])
	if encoded, ok := session.Annotations[annotationEncryptedMetadata]; ok && session.Spec.Owner == c.name {
		key, err := c.keyFor(ctx, session)
		if err != nil {
			return nil, err
		}
		aead, err := metadataCipher(key)
		if err != nil {
			return nil, err
		}
		encrypted, _ := base64.StdEncoding.DecodeString(encoded) // what is not base64 does not decrypt either
		text, _ = aead.Open(nil, nil, encrypted, nil)
	}
	metadata := map[string]string{}
	_ = json.Unmarshal(text, &metadata) // most sessions have none
	return metadata, nil
}
