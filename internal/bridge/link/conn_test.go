package link

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// wire is a connection whose writes can be read back.
type wire struct {
	net.Conn
	buf    bytes.Buffer
	closed bool
}

func (w *wire) Read(p []byte) (int, error)  { return w.buf.Read(p) }
func (w *wire) Write(p []byte) (int, error) { return w.buf.Write(p) }
func (w *wire) Close() error                { w.closed = true; return nil }

func samples() []Message {
	at, name := time.Unix(1, 2), strings.Repeat("x", MaxName)
	return []Message{
		Hello{"id", 1, 2, true}, Preparing{1, "clone"}, Started{1, 2, "1.10.0", "", "", nil},
		Started{1, 2, name, name, name, slices.Repeat([]Omission{{name, strings.Repeat("x", MaxOmission)}}, MaxOmissions)},
		Background{1, nil}, Background{1, slices.Repeat([]Job{{2, name, at}}, MaxJobs)},
		Output{Process: 1, Offset: 2, Time: at, Data: []byte("out")},
		Exited{1, 2, at, StageSetup, "step", -1, "SIGKILL", true, 3, "detail"}, Terminating{},
		Resume{1, 2}, Confirm{3, 4}, Start{1, []string{"a", ""}, []string{"B=c"}, "1.3.0"},
		Command{1, 2, 3, bytes.NewReader([]byte("{}\n"))}, Stop{1, time.Second}, Quit{},
		Fetch{}, Fetched{true, "failure"},
	}
}

func encoded(t testing.TB, m Message) []byte {
	t.Helper()
	var w wire
	if err := NewConn(&w).Send(m); err != nil {
		t.Fatal(err)
	}
	return w.buf.Bytes()
}

// decoded returns the first message in data, with a command's body read in.
func decoded(data []byte) (Message, error) {
	m, err := NewConn(&wire{buf: *bytes.NewBuffer(data)}).Receive()
	if m, ok := m.(Command); ok {
		line, err := io.ReadAll(m.Body)
		m.Body = bytes.NewReader(line)
		return m, err
	}
	return m, err
}

func TestEveryMessageArrivesWholeOrNotAtAll(t *testing.T) {
	for i, m := range samples() {
		data := encoded(t, m)
		if got, err := decoded(data); err != nil || !reflect.DeepEqual(got, samples()[i]) {
			t.Errorf("%+v arrived as %+v, %v", m, got, err)
		}
		for cut := 1; cut < len(data); cut++ {
			if _, err := decoded(data[:cut]); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%T cut at %d got %v", m, cut, err)
			}
		}
	}
}

func TestOutputOfEverySizeClassArrives(t *testing.T) {
	for _, size := range []int{0, 512, readBuffer + 1, MaxOutput} {
		want := Output{Data: bytes.Repeat([]byte{'x'}, size)}
		if got, err := decoded(encoded(t, want)); err != nil || !bytes.Equal(got.(Output).Data, want.Data) {
			t.Errorf("%d bytes did not arrive: %v", size, err)
		}
	}
}

func TestABadHeaderIsRefusedBeforeItsPayloadIsRead(t *testing.T) {
	for k := range kindFetched + 2 {
		if _, err := decoded([]byte{version, byte(k), 0xff, 0xff, 0xff, 0xff}); !errors.Is(err, ErrMalformed) {
			t.Errorf("4 GiB of kind %d got %v", k, err)
		}
	}
	if _, err := decoded([]byte("GET / HTTP/1.1")); !errors.Is(err, ErrVersion) {
		t.Errorf("another protocol got %v", err)
	}
}

func TestSendRefusesWhatBreaksALimitAndWritesNothing(t *testing.T) {
	for _, m := range []Message{
		Output{Data: make([]byte, MaxOutput+1)}, Command{Size: MaxCommand + 1}, Command{Size: -1}, Confirm{Offset: -1},
		Background{Jobs: make([]Job, MaxJobs+1)}, Started{Omissions: make([]Omission, MaxOmissions+1)},
		Exited{Detail: strings.Repeat("x", MaxDetail+1)}, Start{Args: []string{strings.Repeat("x", MaxStart)}},
	} {
		var w wire
		if err := NewConn(&w).Send(m); !errors.Is(err, ErrMalformed) || w.buf.Len() > 0 || w.closed {
			t.Errorf("%T got %v, wrote %d bytes, closed: %t", m, err, w.buf.Len(), w.closed)
		}
	}
}

func TestABodyThatEndsEarlyClosesTheConnection(t *testing.T) {
	var w wire
	err := NewConn(&w).Send(Command{Size: 3 * readBuffer, Body: bytes.NewReader(make([]byte, 2*readBuffer))})
	if !errors.Is(err, io.ErrUnexpectedEOF) || !w.closed {
		t.Fatalf("got %v, closed: %t", err, w.closed)
	}
}

// FuzzReceive checks that whatever the decoder accepts is exactly what the encoder writes for that message.
func FuzzReceive(f *testing.F) {
	for _, m := range samples() {
		f.Add(encoded(f, m))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := decoded(data); err == nil && !bytes.HasPrefix(data, encoded(t, m)) {
			t.Fatalf("%x was taken for %+v", data, m)
		}
	})
}

func TestAFailedSendDoesNotCostThePeersLastMessage(t *testing.T) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	var ends []*Conn
	for _, fd := range pair {
		file := os.NewFile(uintptr(fd), "end")
		conn, err := net.FileConn(file)
		if err = errors.Join(err, file.Close()); err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		ends = append(ends, NewConn(conn))
	}
	bridge, launcher := ends[0], ends[1]
	if err := errors.Join(launcher.Send(Terminating{}), bridge.Send(Quit{}), bridge.Close()); err != nil {
		t.Fatal(err)
	}
	if launcher.Send(Terminating{}) == nil {
		t.Fatal("a message went to a peer that is gone")
	}
	if last, err := launcher.Receive(); last != (Quit{}) {
		t.Fatalf("got %v, %v", last, err)
	}
}
