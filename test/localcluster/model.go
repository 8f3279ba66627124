package localcluster

import (
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"parley.dev/parley/test/model"
)

// serveModel serves the scripted model on loopback. There is no cluster DNS, so the same server is the
// pods' HTTP proxy: it answers for the model's Service, and passes on what is for any other host.
func (c *Cluster) serveModel(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	onward := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, FlushInterval: -1}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.IsAbs() && "http://"+r.URL.Host != model.ClusterURL {
			onward.ServeHTTP(w, r)
		} else {
			c.Scripted.ServeHTTP(w, r)
		}
	})}
	c.Model = model.Remote{Client: http.DefaultClient, URL: "http://" + listener.Addr().String()}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	c.running.Go(func() { _ = server.Serve(listener) })
	return nil
}
