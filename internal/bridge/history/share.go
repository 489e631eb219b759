package history

import (
	"fmt"
	"slices"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

// A copy that begins as a branch of an earlier one stores none of those lines, nor their rows. It
// names the last of them, in the copy whose data file has it.

// trunk is the branch of an earlier copy that a copy begins with.
type trunk struct {
	copy int
	last protocol.EntryID
	rows int
}

// trunkParent is the parent of the stored row that stands for a trunk.
const trunkParent = -2

func (t trunk) row() row {
	return row{id: t.last, mark: sessionfile.Mark(t.copy), size: uint32(t.rows), parent: trunkParent}
}

func trunkOf(r row) trunk { return trunk{copy: int(r.mark), last: r.id, rows: int(r.size)} }

// share appends a row of an earlier copy to an edit that has none of its own yet.
func (e *edit) share(r row, entry sessionfile.Entry) {
	r.parent = int32(e.leaf())
	e.appendRow(r, entry)
	e.IndexVersion = sharingVersion
	e.Shared += int64(r.size) + 1
	e.trunk = trunk{copy: int(r.copy), last: r.id, rows: len(e.rows)}
}

// attachTrunk puts the shared rows before those that were read from the copy's own index.
func (s *Store) attachTrunk(view *snapshot) error {
	t := view.trunk
	if t.rows == 0 {
		return nil
	}
	if t.copy >= view.Number {
		return fmt.Errorf("%w: copy %d continues the later copy %d", ErrDamaged, view.Number, t.copy)
	}
	earlier, err := s.read(record{Number: t.copy}, true)
	if err != nil {
		return err
	}
	rows := earlier.takeBranch(earlier.rowOf(t.last))
	if len(rows) != t.rows {
		return fmt.Errorf("%w: copy %d lacks entries that copy %d continues", ErrDamaged, t.copy, view.Number)
	}
	view.rows = append(rows, view.rows...)
	return nil
}

// takeBranch returns the rows from the root to last, and spoils the snapshot. It leaves the trunk in
// place, so a long chain of copies costs no more to read than the rows that they have added.
func (s *snapshot) takeBranch(last int) []row {
	var own []row
	for ; last >= s.trunk.rows; last = int(s.rows[last].parent) {
		own = append(own, s.rows[last])
	}
	rows := s.rows[:last+1]
	for _, r := range slices.Backward(own) {
		r.parent = int32(len(rows) - 1)
		rows = append(rows, r)
	}
	return rows
}

// syncTrunk comes before a copy is listed, so that no power cut leaves it without its beginning.
func (s *Store) syncTrunk(t trunk) error {
	if t.rows == 0 {
		return nil
	}
	return s.syncCopy(t.copy)
}

// origin is the copy of the file that Pi forked or cloned the followed one from.
type origin struct {
	rows []row
	// last is the newest row that was shared.
	last int
}

// findOrigin follows the header of a file that has no copy yet. One that had a copy shares nothing, as
// the damage that cost it that one may lie in the origin.
func (p *pass) findOrigin() {
	s := p.store
	parent, ok := s.copyOfFile(p.Header.Parent)
	if !ok || parent.Number > p.Number || len(p.rows) > 0 || s.Has(p.conversation()) {
		return
	}
	if view, err := s.view(parent, true); err == nil {
		p.origin = &origin{rows: view.rows, last: noRow}
	}
}

// shareWithOrigin takes a line from the origin, as long as all before it came from there too.
func (p *pass) shareWithOrigin(line sessionfile.Line, entry sessionfile.Entry) bool {
	o := p.origin
	if o == nil || len(p.rows) > p.trunk.rows {
		return false
	}
	for i := o.last + 1; i < len(o.rows); i++ {
		if r := o.rows[i]; r.id == entry.ID && int(r.parent) == o.last && r.isLine(line) {
			p.share(r, entry)
			o.last = i
			return true
		}
	}
	return false
}
