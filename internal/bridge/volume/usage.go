package volume

import (
	"math"

	"golang.org/x/sys/unix"
)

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
