package live

// DigestKeyBytes is the length of a DigestKey's key.
const DigestKeyBytes = 32

// DigestKey is a secret of one user in one namespace. A digest that is keyed with it can be a private session's label or
// a turn's name, because no other user can test a guess against it.
type DigestKey struct {
	Key []byte `json:"key"`
}
