package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/keyfile"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
)

// forgetAtOnce is how many keys move to the key file in one write.
const forgetAtOnce = 256

// operation is something that is done at most once for its key.
type operation struct {
	key protocol.Key
	// digest stands for the payload, and fate is the one to start with, for a command.
	digest string
	fate   protocol.Fate
	// run records the operation and returns its record, or 0 if it changed nothing.
	run func() (uint64, error)
	// reversion is set for a revert, which must be performed within withDraft.
	reversion *reversion
}

func digestOf(payload []byte) string {
	sum := sha256.Sum256(payload)
	return hex.EncodeToString(sum[:12])
}

func checkName(field, name string) error {
	if name == "" || len(name) > protocol.MaxNameBytes {
		return protocol.Errorf(protocol.CodeBadRequest, "%q must have 1 to %d bytes", field, protocol.MaxNameBytes)
	}
	return nil
}

// perform runs an operation unless its key has been used. Without a key it just runs.
func (e *Engine) perform(op operation) (*protocol.Accepted, error) {
	if earlier, err := e.recall(op); earlier != nil || err != nil {
		return earlier, err
	}
	seq, err := op.run()
	if err != nil {
		return nil, err
	}
	if op.key != "" && !e.state.Sealed {
		e.noteQuietly(state.KeyUsed{KeyMemo: state.KeyMemo{Hash: keyfile.Hash(op.key), Digest: op.digest, Seq: seq, Fate: op.fate}})
	}
	return &protocol.Accepted{Key: op.key, Seq: seq}, nil
}

func (e *Engine) recall(op operation) (*protocol.Accepted, error) {
	if op.key == "" {
		return nil, nil
	}
	hash := keyfile.Hash(op.key)
	if memo := e.state.Key(hash); memo != nil {
		if memo.Digest != op.digest {
			return nil, protocol.Errorf(protocol.CodeKeyReused, "key %q was used before with another payload; choose a new key", op.key)
		}
		return &protocol.Accepted{
			Key: op.key, Seq: memo.Seq, Duplicate: true, Fate: memo.Fate, ResponseSeq: memo.ResponseSeq, ResolvedSeq: memo.ResolvedSeq,
		}, nil
	}
	forgotten, err := keyfile.Contains(e.config.Store, e.state.ForgottenKeys, hash)
	if !forgotten {
		return nil, err
	}
	return &protocol.Accepted{Key: op.key, Duplicate: true, Fate: protocol.FateUnknown}, nil
}

// forgetKeys keeps the state small by moving the oldest settled keys to the key file.
func (e *Engine) forgetKeys() error {
	s := e.state
	if len(s.Keys) < protocol.RememberedKeys+forgetAtOnce+protocol.MaxUnresolvedCommands {
		return nil
	}
	var hashes []uint64
	for _, memo := range s.Keys[:len(s.Keys)-protocol.RememberedKeys] {
		if !slices.Contains([]protocol.Fate{protocol.FatePending, protocol.FateQueued}, memo.Fate) {
			hashes = append(hashes, memo.Hash)
		}
	}
	if err := keyfile.Append(e.config.Store, s.ForgottenKeys, hashes); err != nil {
		return err
	}
	e.noteQuietly(state.KeysForgotten{Hashes: hashes})
	return nil
}
