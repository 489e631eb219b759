package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/redis/go-redis/v9"
)

// redisServer turns off snapshots and rewrites of the log, which would only slow it down.
func redisServer(dir string, args ...string) *exec.Cmd {
	return exec.Command("redis-server", append(args, "--bind", "127.0.0.1", "--dir", dir,
		"--appendonly", "yes", "--appendfsync", "always", "--save", "", "--auto-aof-rewrite-percentage", "0")...)
}

func plainRedis(port, dir string) (*exec.Cmd, connector) {
	return redisServer(dir, "--port", port), func(ctx context.Context, address string) (stream, error) {
		return connectRedis(ctx, address, nil)
	}
}

func secureRedis(port, dir string) (*exec.Cmd, connector) {
	certificate := filepath.Join(dir, "tls.crt")
	server := redisServer(dir, "--port", "0", "--tls-port", port, "--tls-auth-clients", "no",
		"--tls-cert-file", certificate, "--tls-key-file", filepath.Join(dir, "tls.key"))
	return server, func(ctx context.Context, address string) (stream, error) {
		pem, err := os.ReadFile(certificate)
		if err != nil {
			return nil, err
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(pem)
		return connectRedis(ctx, address, &tls.Config{RootCAs: roots})
	}
}

type redisStream struct{ client *redis.Client }

func connectRedis(ctx context.Context, address string, secure *tls.Config) (stream, error) {
	client := redis.NewClient(&redis.Options{Addr: address, ReadTimeout: -1, TLSConfig: secure})
	return redisStream{client}, client.Ping(ctx).Err()
}

func (s redisStream) write(ctx context.Context, frames []string) error {
	return add(ctx, s.client.Pipeline(), frames)
}

func (s redisStream) writeAtomically(ctx context.Context, frames []string) error {
	return add(ctx, s.client.TxPipeline(), frames)
}

func add(ctx context.Context, pipe redis.Pipeliner, frames []string) error {
	for _, frame := range frames {
		pipe.XAdd(ctx, &redis.XAddArgs{Stream: "frames", Values: []string{"f", frame}})
	}
	_, err := pipe.Exec(ctx)
	return err
}

func (s redisStream) read(ctx context.Context, count int, ready func(), visit func(string)) error {
	ready()
	for after := "0"; count > 0; {
		streams, err := s.client.XRead(ctx, &redis.XReadArgs{Streams: []string{"frames", after}, Count: batch}).Result()
		if err != nil {
			return err
		}
		for _, message := range streams[0].Messages {
			visit(message.Values["f"].(string))
			after, count = message.ID, count-1
		}
	}
	return nil
}
