package link

import (
	"encoding/binary"
	"fmt"
	"time"
)

type kind byte

const (
	kindHello kind = iota + 1
	kindPreparing
	kindStarted
	kindOutput
	kindExited
	kindTerminating
	kindResume
	kindConfirm
	kindStart
	kindCommand
	kindStop
	kindQuit
	kindBackground
	kindFetch
	kindFetched
)

const (
	version    = 1
	headerSize = 6
	// The fields in front of Output.Data and Command.Body.
	outputFields  = 24
	commandFields = 16
	// maxPlain has room for the largest of the other messages: an Exited, a Started or a Background.
	maxPlain = MaxDetail + 8*MaxName
	// maxListItems keeps a Start full of empty strings from costing much more memory than its size.
	maxListItems = 16 << 10
)

func (k kind) maxPayload() int64 {
	switch k {
	case kindOutput:
		return outputFields + MaxOutput
	case kindCommand:
		return commandFields + MaxCommand
	case kindStart:
		return MaxStart
	default:
		return maxPlain
	}
}

func (Hello) kind() kind       { return kindHello }
func (Preparing) kind() kind   { return kindPreparing }
func (Started) kind() kind     { return kindStarted }
func (Output) kind() kind      { return kindOutput }
func (Exited) kind() kind      { return kindExited }
func (Terminating) kind() kind { return kindTerminating }
func (Resume) kind() kind      { return kindResume }
func (Confirm) kind() kind     { return kindConfirm }
func (Start) kind() kind       { return kindStart }
func (Command) kind() kind     { return kindCommand }
func (Stop) kind() kind        { return kindStop }
func (Quit) kind() kind        { return kindQuit }
func (Background) kind() kind  { return kindBackground }
func (Fetch) kind() kind       { return kindFetch }
func (Fetched) kind() kind     { return kindFetched }

func (m Hello) encode(e *encoder) {
	e.name(m.LauncherID).uint(m.Process).uint(m.Written).bool(m.Terminating)
}
func (m Preparing) encode(e *encoder) { e.uint(m.Process).name(m.Step) }
func (m Started) encode(e *encoder) {
	e.uint(m.Process).int(int64(m.PID)).name(m.Version)
	if m.endsAtVersion() {
		return
	}
	e.name(m.ModelFlags).name(m.ThinkingFlags)
	e.within("the number of omissions", int64(len(m.Omissions)), MaxOmissions)
	for _, omission := range m.Omissions {
		e.name(omission.Reason).string(omission.Message, MaxOmission)
	}
}
func (m Background) encode(e *encoder) {
	e.uint(m.Process)
	e.within("the number of jobs", int64(len(m.Jobs)), MaxJobs)
	for _, job := range m.Jobs {
		e.int(int64(job.PID)).name(job.Command).time(job.Since)
	}
}
func (m Output) encode(e *encoder) { e.uint(m.Process).offset(m.Offset).time(m.Time) }
func (m Exited) encode(e *encoder) {
	e.uint(m.Process).offset(m.Offset).time(m.Time).name(m.Stage).name(m.Step)
	e.int(int64(m.Code)).name(m.Signal).bool(m.OutOfMemory).uint(m.Written).string(m.Detail, MaxDetail)
}
func (Terminating) encode(*encoder) {}
func (m Resume) encode(e *encoder)  { e.uint(m.Process).offset(m.Offset) }
func (m Confirm) encode(e *encoder) { e.uint(m.Process).offset(m.Offset) }
func (m Start) encode(e *encoder)   { e.uint(m.Process).list(m.Args).list(m.Env).name(m.MinVersion) }
func (m Command) encode(e *encoder) { e.uint(m.Process).uint(m.Number) }
func (m Stop) encode(e *encoder)    { e.uint(m.Process).int(int64(m.Grace)) }
func (Quit) encode(*encoder)        {}
func (Fetch) encode(*encoder)       {}
func (m Fetched) encode(e *encoder) { e.bool(m.Current).string(m.Failure, MaxDetail) }

// message reads the fields of a message of kind k. Go evaluates the calls in a literal from left to right.
func (d *decoder) message(k kind) Message {
	switch k {
	case kindHello:
		return Hello{LauncherID: d.name(), Process: d.uint(), Written: d.uint(), Terminating: d.bool()}
	case kindPreparing:
		return Preparing{Process: d.uint(), Step: d.name()}
	case kindStarted:
		return d.started()
	case kindOutput:
		return Output{Process: d.uint(), Offset: d.offset(), Time: d.time(), Data: d.take(len(d.buf))}
	case kindBackground:
		return Background{Process: d.uint(), Jobs: d.jobs()}
	case kindExited:
		return Exited{
			Process: d.uint(), Offset: d.offset(), Time: d.time(), Stage: d.name(), Step: d.name(),
			Code: int(d.int()), Signal: d.name(), OutOfMemory: d.bool(), Written: d.uint(), Detail: d.string(MaxDetail),
		}
	case kindTerminating:
		return Terminating{}
	case kindResume:
		return Resume{Process: d.uint(), Offset: d.offset()}
	case kindConfirm:
		return Confirm{Process: d.uint(), Offset: d.offset()}
	case kindStart:
		return Start{Process: d.uint(), Args: d.list(), Env: d.list(), MinVersion: d.name()}
	case kindStop:
		return Stop{Process: d.uint(), Grace: time.Duration(d.int())}
	case kindQuit:
		return Quit{}
	case kindFetch:
		return Fetch{}
	case kindFetched:
		return Fetched{Current: d.bool(), Failure: d.string(MaxDetail)}
	default:
		d.fail("unknown kind %d", k)
		return nil
	}
}

// stickyError remembers the first bad field, so that a message's fields can be handled in one expression.
type stickyError struct{ err error }

func (f *stickyError) fail(format string, args ...any) {
	if f.err == nil {
		f.err = fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
	}
}

func (f *stickyError) within(what string, n, limit int64) bool {
	if n < 0 || n > limit {
		f.fail("%s is %d, outside 0 to %d", what, n, limit)
	}
	return f.err == nil
}

// maxOffset leaves room to add a length to an offset without overflow.
const maxOffset = 1 << 62

type encoder struct {
	stickyError
	buf []byte
}

func (e *encoder) uint(v uint64) *encoder {
	e.buf = binary.BigEndian.AppendUint64(e.buf, v)
	return e
}

func (e *encoder) int(v int64) *encoder { return e.uint(uint64(v)) }

func (e *encoder) offset(v int64) *encoder {
	e.within("an offset", v, maxOffset)
	return e.int(v)
}

func (e *encoder) time(t time.Time) *encoder {
	if t.IsZero() {
		return e.int(0)
	}
	return e.int(t.UnixNano())
}

func (e *encoder) bool(v bool) *encoder {
	var b byte
	if v {
		b = 1
	}
	e.buf = append(e.buf, b)
	return e
}

func (e *encoder) length(n, limit int) bool {
	e.buf = binary.BigEndian.AppendUint32(e.buf, uint32(n))
	return e.within("a length", int64(n), int64(limit))
}

func (e *encoder) string(s string, limit int) *encoder {
	if e.length(len(s), limit) {
		e.buf = append(e.buf, s...)
	}
	return e
}

func (e *encoder) name(s string) *encoder { return e.string(s, MaxName) }

func (e *encoder) list(items []string) *encoder {
	e.length(len(items), maxListItems)
	for _, s := range items {
		e.string(s, MaxStart)
	}
	return e
}

type decoder struct {
	stickyError
	buf []byte
}

// take returns the next n bytes. Past the end it returns enough zeros for any fixed-size field.
func (d *decoder) take(n int) []byte {
	if n > len(d.buf) {
		d.fail("the payload ends inside a field")
		return make([]byte, 8)
	}
	field := d.buf[:n]
	d.buf = d.buf[n:]
	return field
}

func (d *decoder) uint() uint64 { return binary.BigEndian.Uint64(d.take(8)) }

func (d *decoder) int() int64 { return int64(d.uint()) }

func (d *decoder) offset() int64 {
	v := d.int()
	d.within("an offset", v, maxOffset)
	return v
}

func (d *decoder) time() time.Time {
	if nanos := d.int(); nanos != 0 {
		return time.Unix(0, nanos)
	}
	return time.Time{}
}

func (d *decoder) bool() bool {
	b := d.take(1)[0]
	d.within("a boolean", int64(b), 1)
	return b == 1
}

func (d *decoder) length(limit int) int {
	n := int64(binary.BigEndian.Uint32(d.take(4)))
	if !d.within("a length", n, int64(limit)) {
		return 0
	}
	return int(n)
}

func (d *decoder) string(limit int) string { return string(d.take(d.length(limit))) }

func (d *decoder) name() string { return d.string(MaxName) }

func (d *decoder) list() []string {
	var items []string
	for n := d.length(maxListItems); n > 0 && d.err == nil; n-- {
		items = append(items, d.string(MaxStart))
	}
	return items
}

func (m Started) endsAtVersion() bool {
	return m.ModelFlags == "" && m.ThinkingFlags == "" && len(m.Omissions) == 0
}

func (d *decoder) started() Started {
	m := Started{Process: d.uint(), PID: int(d.int()), Version: d.name()}
	if len(d.buf) == 0 {
		return m
	}
	m.ModelFlags, m.ThinkingFlags, m.Omissions = d.name(), d.name(), d.omissions()
	if m.endsAtVersion() {
		d.fail("empty fields follow the version")
	}
	return m
}

func (d *decoder) omissions() []Omission {
	var omissions []Omission
	for len(d.buf) > 0 && d.within("the number of omissions", int64(len(omissions)+1), MaxOmissions) {
		omissions = append(omissions, Omission{Reason: d.name(), Message: d.string(MaxOmission)})
	}
	return omissions
}

func (d *decoder) jobs() []Job {
	var jobs []Job
	for len(d.buf) > 0 && d.within("the number of jobs", int64(len(jobs)+1), MaxJobs) {
		jobs = append(jobs, Job{PID: int(d.int()), Command: d.name(), Since: d.time()})
	}
	return jobs
}
