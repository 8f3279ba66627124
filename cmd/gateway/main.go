// Command gateway serves Parley's HTTP API and console in a cluster, with each caller's own rights.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"parley.dev/parley/internal/gateway"
)

func main() {
	handler := slog.NewJSONHandler(os.Stderr, nil)
	slog.SetDefault(slog.New(handler))
	log.SetLogger(logr.FromSlogHandler(handler))
	klog.SetLogger(logr.FromSlogHandler(handler))
	if err := run(); err != nil {
		slog.Error("the gateway failed", "cause", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var options gateway.Options
	address := flag.String("address", ":8080", "the `address` to listen on")
	flag.StringVar(&options.Namespace, "namespace", "default", "the `namespace` of a request that has no Parley-Namespace header")
	flag.Func("hosts", "a comma-separated `list` of the names that the gateway is reached by, besides localhost", appendTo(&options.Hosts))
	flag.Func("origins", "a comma-separated `list` of the other origins whose pages may call it, such as https://chat.example.com",
		appendTo(&options.Origins))
	flag.BoolVar(&options.Shared, "shared", false, "make new sessions belong to their namespace, and not be private to their caller")
	certFile := flag.String("tls-cert-file", "",
		"the `file` of the certificate to serve, read again when it changes (default none: plain HTTP)")
	keyFile := flag.String("tls-key-file", "", "the `file` of that certificate's key")
	caFile := flag.String("api-ca-file", "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt", "the `file` of the API server's CA")
	flag.Parse()
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case (*certFile == "") != (*keyFile == ""):
		return errors.New("-tls-cert-file and -tls-key-file must be set together")
	case host == "" || port == "":
		return errors.New("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set: outside a cluster, run kubectl parley serve")
	}

	cluster := &rest.Config{Host: "https://" + net.JoinHostPort(host, port), TLSClientConfig: rest.TLSClientConfig{CAFile: *caFile}}
	if options.Callers, err = gateway.PassThrough(cluster); err != nil {
		return err
	}
	handler, err := gateway.New(options)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		return err
	}
	if *certFile != "" {
		certificate, err := certwatcher.New(*certFile, *keyFile)
		if err != nil {
			return fmt.Errorf("reading the certificate: %w", err)
		}
		group.Go(func() error { return certificate.Start(ctx) })
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: certificate.GetCertificate, NextProtos: []string{"h2", "http/1.1"}})
	}
	slog.Info("listening", "address", listener.Addr().String())
	group.Go(func() error { return gateway.Serve(ctx, listener, handler) })
	return group.Wait()
}

func appendTo(list *[]string) func(string) error {
	return func(text string) error {
		*list = append(*list, strings.Fields(strings.ReplaceAll(text, ",", " "))...)
		return nil
	}
}
