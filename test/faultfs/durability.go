package faultfs

import (
	"maps"
	"math/rand/v2"
	"path"
	"slices"
)

const sectorSize = 512

// inode is a file's content as reads see it, and as the device holds it.
type inode struct {
	cache    []byte
	stored   []byte
	unsynced []change
	removed  bool
}

// change writes data at offset, or makes offset the file's size.
type change struct {
	offset int64
	data   []byte
	resize bool
}

func (c change) apply(content []byte) []byte {
	end := int(c.offset) + len(c.data)
	if old := len(content); end > old {
		content = slices.Grow(content, end-old)[:end]
		clear(content[old:])
	}
	if c.resize {
		return content[:end]
	}
	copy(content[c.offset:], c.data)
	return content
}

func (n *inode) change(c change) {
	n.cache = c.apply(n.cache)
	n.unsynced = append(n.unsynced, c)
}

func (n *inode) storeAll() {
	for _, c := range n.unsynced {
		n.stored = c.apply(n.stored)
	}
	n.unsynced = nil
}

// luck returns a source of verdicts on whether a change survives. The odds vary,
// so that losing everything, nothing and a single piece are all common.
func luck(r *rand.Rand) func() bool {
	odds := []float64{0, 0.5, 0.9, 1}[r.IntN(4)]
	return func() bool { return r.Float64() < odds }
}

// storeSome stores a random choice of the unsynced sectors, some of them torn,
// and forgets the rest. Sizes are metadata, which a failed sync does not lose.
func (n *inode) storeSome(r *rand.Rand, keepSizes bool) {
	survives := luck(r)
	for _, c := range n.unsynced {
		if c.resize && (keepSizes || survives()) {
			n.stored = c.apply(n.stored)
		}
		for len(c.data) > 0 {
			size := min(len(c.data), sectorSize-int(c.offset%sectorSize))
			piece := change{offset: c.offset, data: c.data[:size]}
			if !survives() {
				piece.data = piece.data[:r.IntN(size)*r.IntN(2)]
			}
			// An empty piece may still extend the file, which then shows zeros.
			if len(piece.data) > 0 || survives() {
				n.stored = piece.apply(n.stored)
			}
			c.offset, c.data = c.offset+int64(size), c.data[size:]
		}
	}
	n.unsynced = nil
}

// link creates a name (no from), removes one (no to) or renames, atomically.
type link struct {
	from, to string
	node     *inode
}

func (l link) apply(names map[string]*inode) {
	if l.from != "" {
		delete(names, l.from)
	}
	if l.to != "" {
		names[l.to] = l.node
	}
}

// dir returns the directory whose sync makes the link durable.
func (l link) dir() string {
	if l.to == "" {
		return path.Dir(l.from)
	}
	return path.Dir(l.to)
}

func (v *volume) relink(l link) {
	if replaced := v.names[l.to]; replaced != nil {
		replaced.removed = true
	}
	l.node.removed = l.to == ""
	l.apply(v.names)
	v.unsynced = append(v.unsynced, l)
}

func (v *volume) syncDir(dir string) {
	var rest []link
	for _, l := range v.unsynced {
		if l.dir() == dir {
			l.apply(v.durable)
		} else {
			rest = append(rest, l)
		}
	}
	v.unsynced = rest
}

func (v *volume) cutPower() {
	survives := luck(v.rand)
	for _, l := range v.unsynced {
		if survives() {
			l.apply(v.durable)
		}
	}
	v.unsynced = nil
	for _, name := range slices.Sorted(maps.Keys(v.durable)) {
		node := v.durable[name]
		node.storeSome(v.rand, false)
		v.durable[name] = &inode{cache: slices.Clone(node.stored), stored: slices.Clone(node.stored)}
	}
	v.names = maps.Clone(v.durable)
}
