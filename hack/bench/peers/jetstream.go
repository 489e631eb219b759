package main

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const natsServerCommand = "nats-server"

func serveNATS(portText, dir string) error {
	port, err := strconv.Atoi(portText)
	if err != nil {
		return err
	}
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: port, JetStream: true, StoreDir: dir, SyncAlways: true})
	if err != nil {
		return err
	}
	s.Start()
	s.WaitForShutdown()
	return errors.New("the server shut down")
}

type jetStream struct{ writer, reader jetstream.JetStream }

func connectJetStream(ctx context.Context, address string) (stream, error) {
	var s jetStream
	for _, side := range []*jetstream.JetStream{&s.writer, &s.reader} {
		conn, err := nats.Connect(address)
		if err == nil {
			*side, err = jetstream.New(conn)
		}
		if err != nil {
			return nil, err
		}
	}
	_, err := s.writer.CreateStream(ctx, jetstream.StreamConfig{Name: "frames", Storage: jetstream.FileStorage, AllowAtomicPublish: true})
	return s, err
}

func (s jetStream) write(ctx context.Context, frames []string) error {
	for _, frame := range frames {
		if _, err := s.writer.PublishAsync("frames", []byte(frame)); err != nil {
			return err
		}
	}
	select {
	case <-s.writer.PublishAsyncComplete():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s jetStream) writeAtomically(ctx context.Context, frames []string) error {
	id, last := rand.Text(), len(frames)-1
	message := func(i int) *nats.Msg {
		return &nats.Msg{Subject: "frames", Data: []byte(frames[i]), Header: nats.Header{
			server.JSBatchId: {id}, server.JSBatchSeq: {strconv.Itoa(i + 1)},
		}}
	}
	for i := range last {
		if err := s.writer.Conn().PublishMsg(message(i)); err != nil {
			return err
		}
	}
	commit := message(last)
	commit.Header.Set(server.JSBatchCommit, "1")
	_, err := s.writer.PublishMsg(ctx, commit)
	return err
}

func (s jetStream) read(ctx context.Context, count int, ready func(), visit func(string)) error {
	consumer, err := s.reader.OrderedConsumer(ctx, "frames", jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(batch))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	ready()
	for range count {
		message, err := messages.Next()
		if err != nil {
			return err
		}
		visit(string(message.Data()))
	}
	return nil
}
