package worker

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Listen serves health, readiness and metrics until stop is called. When ctx ends the worker is no longer ready.
func (w *Worker) Listen(ctx context.Context, address string) (bound net.Addr, stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot listen: %w. Give a free address like 127.0.0.1:9187, or :9187 for every interface", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{w}, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	// Each scrape queries the databases, so a crowd of them must not take the runs' connections.
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 2}))
	mux.HandleFunc("GET /healthz", func(out http.ResponseWriter, _ *http.Request) { fmt.Fprintln(out, "ok") })
	mux.HandleFunc("GET /readyz", func(out http.ResponseWriter, _ *http.Request) {
		// The causes name hosts and roles, so they are left to the log.
		if lost := w.lost(); len(lost) > 0 || ctx.Err() != nil {
			http.Error(out, fmt.Sprintf("stopping: %t, unavailable: %q", ctx.Err() != nil, lost), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(out, "ok")
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	go func() { _ = server.Serve(listener) }()
	return listener.Addr(), func() { _ = server.Close() }, nil
}

func (w *Worker) lost() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.troubles)), func(name string) bool { return w.troubles[name] == nil })
}
