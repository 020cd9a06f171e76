//go:build matrix

package engine_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-replication/internal/install"
	"terraform-provider-replication/internal/pgtest"
	"terraform-provider-replication/internal/spec"
)

func (w *world) replicateEveryMethod() {
	for _, method := range everyMethod {
		name := "t_" + string(method)
		w.source.Exec("create table " + name + " (id int primary key); insert into " + name + " values (1)")
		w.create(table(name, method))
		w.source.Exec("update " + name + " set id = 2")
		w.converge(name)
	}
}

func TestTLSWithVerifyFull(t *testing.T) {
	t.Parallel()
	// The standard library's test certificate is for 127.0.0.1, and signs itself.
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	pgtest.Must(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})
	root := filepath.Join(t.TempDir(), "root.crt")
	pgtest.Must(t, os.WriteFile(root, certificate, 0o600))
	server := pgtest.Private(t)
	pgtest.Must(t, server.Secure(certificate, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))

	w := between(t, server.Database(t), server.Database(t))
	secure := strings.NewReplacer("sslmode=disable", "sslmode=verify-full&channel_binding=require&sslrootcert="+root).Replace
	w.connect(secure(w.source.URL()), secure(w.target.URL()))
	w.replicateEveryMethod()
	w.source.Want("select bool_or(ssl) from pg_stat_ssl", "t")
	w.connect(w.source.URL(), strings.Replace(secure(w.target.URL()), "127.0.0.1", "localhost", 1))
	_, err = install.Find(t.Context(), w.engine.Databases, w.policy.ID())
	wantError(t, err, "certificate")
}

func TestPgBouncerInSessionMode(t *testing.T) {
	t.Parallel()
	w := privateWorld(t)
	w.connect(w.source.Pooled(t, "session").URL(), w.target.Pooled(t, "session").URL())
	w.replicateEveryMethod()
}

func TestPgBouncerInTransactionModeIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.source.Exec(plainTable)
	pooled := w.source.Pooled(t, "transaction")
	others, stop := context.WithCancel(t.Context())
	defer stop()
	for range 2 {
		other := pooled.Session()
		done := make(chan struct{})
		t.Cleanup(func() { <-done })
		go func() {
			defer close(done)
			for others.Err() == nil {
				_ = other.Try("select pg_sleep(0.001)")
			}
		}()
	}
	for range 20 {
		w.connect(pooled.URL(), w.target.URL())
		_, err := w.tryApply(t.Context(), table("t", spec.Trigger), true)
		wantError(t, err, `"source"`, "transaction mode", "session mode")
	}
	pooled.Want("select name from pg_settings where source = 'session' and name in ('search_path', 'lock_timeout')", "")
	w.source.WantNothingOfOurs()
}
