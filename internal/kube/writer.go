package kube

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"slipway/internal/wait"
)

const (
	writerNamespace = "slipway-writes"
	writeInterval   = 200 * time.Millisecond
	writeTimeout    = 2 * time.Second
	readBackLimit   = 30 * time.Second
)

// Writes is what a client saw of a change.
type Writes struct {
	Acknowledged int `json:"acknowledged"`
	Lost         int `json:"lost"`
	// LongestGap is in seconds, between two acknowledged writes.
	LongestGap float64 `json:"longestGapSeconds"`
}

// Writer makes numbered ConfigMaps, and connects anew after each failure.
type Writer struct {
	connect func() (*Client, error)
	stop    context.CancelFunc
	stopped chan struct{}

	written    map[string]types.UID
	longestGap time.Duration
}

// StartWriter starts writing objects to the API at a steady rate, until Finish, or until ctx ends.
func StartWriter(ctx context.Context, connect func() (*Client, error)) (*Writer, error) {
	client, err := connect()
	if err != nil {
		return nil, err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: writerNamespace}}
	if _, err := client.typed.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	w := &Writer{connect: connect, stopped: make(chan struct{}), written: map[string]types.UID{}}
	ctx, w.stop = context.WithCancel(ctx)
	go w.run(ctx, client)
	return w, nil
}

func (w *Writer) run(ctx context.Context, client *Client) {
	defer close(w.stopped)
	acknowledged := time.Now()
	ticks := time.Tick(writeInterval)
	for n := 1; ctx.Err() == nil; n++ {
		attempt, cancel := context.WithTimeout(ctx, writeTimeout)
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("write-", n)}}
		object, err := client.typed.CoreV1().ConfigMaps(writerNamespace).Create(attempt, object, metav1.CreateOptions{})
		cancel()
		w.longestGap = max(w.longestGap, time.Since(acknowledged))
		if err == nil {
			w.written[object.Name] = object.UID
			acknowledged = time.Now()
		} else if fresh, err := w.connect(); err == nil {
			client = fresh
		}
		<-ticks
	}
}

// Finish stops the writes and reads them back.
func (w *Writer) Finish(ctx context.Context) (Writes, error) {
	w.stop()
	<-w.stopped
	result := Writes{Acknowledged: len(w.written), Lost: len(w.written), LongestGap: w.longestGap.Round(time.Millisecond).Seconds()}
	err := wait.Until(ctx, "the API to list the writes", readBackLimit, func(ctx context.Context) error {
		client, err := w.connect()
		if err != nil {
			return err
		}
		list, err := client.typed.CoreV1().ConfigMaps(writerNamespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, object := range list.Items {
			if w.written[object.Name] == object.UID {
				result.Lost--
			}
		}
		return nil
	})
	return result, err
}
