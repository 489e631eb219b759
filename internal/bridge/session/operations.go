package session

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/keyfile"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
)

// forgetAtOnce is how many keys move to the key file in one write.
const forgetAtOnce = 256

// Operation is something that is done at most once for its key.
type Operation struct {
	Key protocol.Key
	// Digest stands for the payload, and Fate is the one to start with, for a command.
	Digest string
	Fate   protocol.Fate
	// UsesHistory is set if Run must wait until no job has the history store.
	UsesHistory bool
	// Run records the operation and returns its record, or 0 if it changed nothing.
	Run func() (uint64, error)
}

// Digest returns a short hash, which the journal holds in place of a secret or a long text.
func Digest(payload []byte) string {
	sum := sha256.Sum256(payload)
	return hex.EncodeToString(sum[:12])
}

// CheckName refuses a name or key that is empty or too long.
func CheckName(field, name string) error {
	if name == "" || len(name) > protocol.MaxNameBytes {
		return protocol.Errorf(protocol.CodeBadRequest, "%q must have 1 to %d bytes", field, protocol.MaxNameBytes)
	}
	return nil
}

// Perform runs an operation unless its key has been used. Without a key it just runs.
func (r *Rules) Perform(op Operation) (*protocol.Accepted, error) {
	if earlier, err := r.Recall(op); earlier != nil || err != nil {
		return earlier, err
	}
	seq, err := op.Run()
	if err != nil {
		return nil, err
	}
	if op.Key != "" && !r.state.Sealed {
		r.tx.NoteQuietly(state.KeyUsed{KeyMemo: state.KeyMemo{Hash: keyfile.Hash(op.Key), Digest: op.Digest, Seq: seq, Fate: op.Fate}})
	}
	return &protocol.Accepted{Key: op.Key, Seq: seq}, nil
}

// Recall returns what became of an operation whose key has been used, or nil.
func (r *Rules) Recall(op Operation) (*protocol.Accepted, error) {
	if op.Key == "" {
		return nil, nil
	}
	hash := keyfile.Hash(op.Key)
	if memo := r.state.Key(hash); memo != nil {
		if memo.Digest != op.Digest {
			return nil, protocol.Errorf(protocol.CodeKeyReused, "key %q was used before with another payload; choose a new key", op.Key)
		}
		return &protocol.Accepted{
			Key: op.Key, Seq: memo.Seq, Duplicate: true, Fate: memo.Fate, ResponseSeq: memo.ResponseSeq, ResolvedSeq: memo.ResolvedSeq,
		}, nil
	}
	forgotten, err := r.IsOldKey(hash)
	if !forgotten {
		return nil, err
	}
	return &protocol.Accepted{Key: op.Key, Duplicate: true, Fate: protocol.FateUnknown}, nil
}

// ForgetKeys keeps the state small by moving the oldest settled keys to the key file, through save.
func (r *Rules) ForgetKeys(save func(hashes []uint64) error) error {
	s := r.state
	if len(s.Keys) < protocol.RememberedKeys+forgetAtOnce+protocol.MaxUnresolvedCommands {
		return nil
	}
	var hashes []uint64
	for _, memo := range s.Keys[:len(s.Keys)-protocol.RememberedKeys] {
		if memo.Fate != protocol.FatePending && memo.Fate != protocol.FateQueued {
			hashes = append(hashes, memo.Hash)
		}
	}
	if err := save(hashes); err != nil {
		return err
	}
	r.tx.NoteQuietly(state.KeysForgotten{Hashes: hashes})
	return nil
}
