package link

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
)

var (
	// ErrMalformed means that a message breaks the format or one of its limits.
	ErrMalformed = errors.New("malformed link message")
	// ErrVersion means that the peer speaks another version of the link, or something else altogether.
	ErrVersion = errors.New("unsupported link version")
)

const readBuffer = 32 << 10

// Conn is one connection of the link. Send and Close are safe for concurrent use; Receive is for one
// goroutine. After an error from Receive, the caller must close the connection.
type Conn struct {
	conn net.Conn

	sending sync.Mutex
	out     encoder

	in   *bufio.Reader
	body body
}

// NewConn takes ownership of conn.
func NewConn(conn net.Conn) *Conn {
	in := bufio.NewReaderSize(conn, readBuffer)
	return &Conn{conn: conn, in: in, body: body{in: in}}
}

// Close closes the connection and ends a blocked Send or Receive.
func (c *Conn) Close() error { return c.conn.Close() }

// StopSending shows the peer the end of the stream. Unlike Close it lets Receive still take the peer's last
// messages, which a failed Send must not cost.
func (c *Conn) StopSending() {
	if half, ok := c.conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // It fails only if the connection has ended.
	} else {
		_ = c.conn.Close()
	}
}

// Send writes m, and keeps none of its data. A message that breaks a limit gets ErrMalformed and leaves the
// connection usable. Any other failure stops sending, so the peer never takes a part for the whole.
func (c *Conn) Send(m Message) error {
	c.sending.Lock()
	defer c.sending.Unlock()

	c.out = encoder{buf: append(c.out.buf[:0], version, byte(m.kind()), 0, 0, 0, 0)}
	m.encode(&c.out)
	size := int64(len(c.out.buf) - headerSize)
	switch m := m.(type) {
	case Output:
		size += int64(len(m.Data))
	case Command:
		c.out.within("a command's size", m.Size, MaxCommand)
		size += m.Size
	}
	if !c.out.within("the payload's size", size, m.kind().maxPayload()) {
		return fmt.Errorf("send %T: %w", m, c.out.err)
	}
	binary.BigEndian.PutUint32(c.out.buf[2:], uint32(size))
	if err := c.write(m); err != nil {
		c.StopSending()
		return fmt.Errorf("send %T: %w", m, err)
	}
	return nil
}

func (c *Conn) write(m Message) error {
	parts := net.Buffers{c.out.buf}
	if output, ok := m.(Output); ok {
		parts = append(parts, output.Data)
	}
	_, err := parts.WriteTo(c.conn)
	if command, ok := m.(Command); ok && err == nil {
		_, err = io.CopyN(c.conn, command.Body, command.Size)
	}
	return unexpectedEOF(err)
}

// Receive returns the next message, or io.EOF if the peer hung up between two messages.
func (c *Conn) Receive() (Message, error) {
	if c.body.left > 0 {
		if _, err := io.Copy(io.Discard, &c.body); err != nil {
			return nil, err
		}
	}
	header := make([]byte, headerSize)
	if _, err := io.ReadFull(c.in, header); err != nil {
		return nil, err
	}
	if header[0] != version {
		return nil, fmt.Errorf("%w %d: this is version %d; run the same pi-bridge at both ends", ErrVersion, header[0], version)
	}
	k, size := kind(header[1]), int64(binary.BigEndian.Uint32(header[2:]))
	var d decoder
	if !d.within("the payload's size", size, k.maxPayload()) {
		return nil, d.err
	}
	if k == kindCommand {
		return c.receiveCommand(int(size))
	}
	return c.receiveWhole(k, int(size))
}

func (c *Conn) readFields(size int) decoder {
	d := decoder{buf: make([]byte, size)}
	_, err := io.ReadFull(c.in, d.buf)
	d.err = unexpectedEOF(err)
	return d
}

func (c *Conn) receiveWhole(k kind, size int) (Message, error) {
	d := c.readFields(size)
	m := d.message(k)
	if len(d.buf) > 0 {
		d.fail("%d bytes follow the last field", len(d.buf))
	}
	if d.err != nil {
		return nil, d.err
	}
	return m, nil
}

func (c *Conn) receiveCommand(size int) (Message, error) {
	d := c.readFields(min(size, commandFields))
	m := Command{Process: d.uint(), Number: d.uint(), Size: int64(size - commandFields), Body: &c.body}
	if d.err != nil {
		return nil, d.err
	}
	c.body.left = m.Size
	return m, nil
}

// body reads the rest of a Command. Unlike io.LimitedReader, it tells a cut connection from the body's end.
type body struct {
	in   io.Reader
	left int64
}

func (b *body) Read(p []byte) (int, error) {
	if b.left == 0 {
		return 0, io.EOF
	}
	n, err := b.in.Read(p[:min(int64(len(p)), b.left)])
	b.left -= int64(n)
	return n, unexpectedEOF(err)
}

func unexpectedEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
