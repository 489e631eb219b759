// Package keyfile knows every key that the state has let go of, so that none is ever run again.
//
// The file is a bare list of 8-byte little-endian hashes. The journal holds how many of them count,
// and so its version is the journal's. A look-up reads them all, which costs no memory, and about a
// millisecond for each million keys.
package keyfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

const (
	fileName = "keys"
	hashSize = 8
)

// Hash returns what stands for a key.
func Hash(key protocol.Key) uint64 {
	sum := sha256.Sum256([]byte(key))
	return binary.LittleEndian.Uint64(sum[:])
}

// Append durably adds hashes after the first count.
func Append(fsys disk.FS, count int64, hashes []uint64) error {
	file, err := fsys.OpenFile(fileName, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return err
	}
	var data []byte
	for _, hash := range hashes {
		data = binary.LittleEndian.AppendUint64(data, hash)
	}
	if _, err = file.WriteAt(data, count*hashSize); err == nil {
		err = errors.Join(file.Sync(), fsys.SyncDir("."))
	}
	return errors.Join(err, file.Close())
}

// Contains reports whether hash is among the first count.
func Contains(fsys disk.FS, count int64, hash uint64) (bool, error) {
	if count == 0 {
		return false, nil
	}
	file, err := fsys.OpenFile(fileName, os.O_RDONLY)
	if err != nil {
		return false, err
	}
	defer file.Close()
	wanted := binary.LittleEndian.AppendUint64(nil, hash)
	size := count * hashSize
	buffer := make([]byte, min(size, 64<<10))
	for offset := int64(0); offset < size; offset += int64(len(buffer)) {
		chunk := buffer[:min(size-offset, int64(len(buffer)))]
		if _, err := io.ReadFull(io.NewSectionReader(file, offset, size), chunk); err != nil {
			return false, fmt.Errorf("the key file holds fewer than its %d keys: %w", count, err)
		}
		// A match across two hashes is as unlikely as a collision, and as harmless: the key is not run.
		if bytes.Contains(chunk, wanted) {
			return true, nil
		}
	}
	return false, nil
}
