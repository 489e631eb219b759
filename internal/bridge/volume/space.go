package volume

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"math"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

const (
	reserveDir = "reserve"
	// PieceBytes is the step by which a Reserve grows and shrinks.
	PieceBytes = 1 << 20
	maxPieces  = 32
)

// Reserve is space that is set aside while a volume has room, to be given up when it has none. It is a
// folder of files with no content, so that removing one frees an inode too. The zero value holds nothing.
type Reserve struct {
	root   disk.FS
	pieces []string
	wanted int
}

// OpenReserve finds the reserve in a volume's root. When whole it takes 32 MiB, or a quarter of a small volume.
func OpenReserve(root disk.FS, capacity int64) (Reserve, error) {
	r := Reserve{root: root, wanted: int(min(capacity/4/PieceBytes, maxPieces))}
	entries, err := root.ReadDir(reserveDir)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	for _, entry := range entries {
		name := path.Join(reserveDir, entry.Name())
		if info, err := entry.Info(); err == nil && info.Size() == PieceBytes {
			r.pieces = append(r.pieces, name)
		} else {
			_ = root.Remove(name) // A crash left it unfinished. If it stays, it only takes space.
		}
	}
	return r, err
}

// Bytes returns how much the reserve holds.
func (r *Reserve) Bytes() int64 { return int64(len(r.pieces)) * PieceBytes }

// Whole reports that none of the reserve is given up.
func (r *Reserve) Whole() bool { return len(r.pieces) >= r.wanted }

// Grow sets aside one more piece.
func (r *Reserve) Grow() error {
	if len(r.pieces) == 0 {
		if err := r.root.MkdirAll(reserveDir); err != nil {
			return err
		}
	}
	name := path.Join(reserveDir, rand.Text())
	file, err := r.root.OpenFile(name, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Allocate(PieceBytes), file.Close()); err != nil {
		return errors.Join(err, r.root.Remove(name))
	}
	r.pieces = append(r.pieces, name)
	return nil
}

// Shrink gives up one piece, of which there must be one.
func (r *Reserve) Shrink() error {
	last := len(r.pieces) - 1
	name := r.pieces[last]
	r.pieces = r.pieces[:last]
	return r.root.Remove(name)
}

// Dissolve gives up the reserve for good.
func (r *Reserve) Dissolve() (err error) {
	r.wanted = 0
	for len(r.pieces) > 0 {
		err = errors.Join(err, r.Shrink())
	}
	return err
}

// Usage is how full a file system is, for an ordinary user. Its zero value means that it does not tell.
type Usage struct {
	CapacityBytes, FreeBytes int64
	// FreeFiles is how many more files it can hold.
	FreeFiles int64
}

// Usage measures the file system that holds the volume.
func (v Volume) Usage() Usage {
	var stat unix.Statfs_t
	if unix.Statfs(string(v), &stat) != nil {
		return Usage{}
	}
	// A file system with no limit may give the largest numbers that fit.
	product := func(count uint64, size float64) int64 { return int64(min(float64(count)*size, 1<<53-1)) }
	usage := Usage{
		CapacityBytes: product(stat.Blocks, float64(stat.Bsize)),
		FreeBytes:     product(stat.Bavail, float64(stat.Bsize)),
		FreeFiles:     math.MaxInt32,
	}
	if stat.Files > 0 {
		usage.FreeFiles = int64(min(stat.Ffree, math.MaxInt32))
	}
	return usage
}
